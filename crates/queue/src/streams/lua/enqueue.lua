#!lua
local batch = given_batches()[1]
local job, payload = unpack(ARGV)

if not is_open(batch) then return 0 end
if redis.call('HEXISTS', batch.jobs, job) == 0 then
  redis.call('HSET', batch.jobs, job, redis.call('XADD', batch.queue, '*', 'job', job, 'payload', payload))
  ring_bell()
end
return 1
