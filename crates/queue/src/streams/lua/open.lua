#!lua flags=allow-oom
-- Allowed in a full Redis, so that a coordinator can come back and drain it.
local batch = given_batches()[1]
local id, budget, spent = unpack(ARGV)

if not is_open(batch) then
  redis.call('XGROUP', 'CREATE', batch.queue, GROUP, 0, 'MKSTREAM')
  redis.call('HSET', batch.state, 'id', id, 'opened', now_ms(), 'spent', 0)
  redis.call('ZADD', batches, 0, id)
end
if is_less(redis.call('HGET', batch.state, 'spent'), spent) then
  redis.call('HSET', batch.state, 'spent', spent)
end
if budget == '' then
  redis.call('HDEL', batch.state, 'budget')
else
  redis.call('HSET', batch.state, 'budget', budget)
end
if redis.call('HDEL', batch.state, 'cancelled') == 1 then ring_bell() end
