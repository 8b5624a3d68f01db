#!lua flags=allow-oom
local batch = given_batches()[1]

local lease = find_lease(batch, ARGV[1])
if not lease then return false end
renew(batch, lease)
return redis.call('HMGET', batch.state, 'budget', 'spent', 'cancelled')
