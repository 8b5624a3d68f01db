#!lua flags=allow-oom
local batch = given_batches()[1]

if is_open(batch) then redis.call('HSET', batch.state, 'notice', ARGV[1], 'posted', now_ms()) end
