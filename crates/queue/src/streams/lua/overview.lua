#!lua flags=no-writes
local batch = given_batches()[1]

if not is_open(batch) then return false end
local leased, now = {}, now_ms()
for _, packed in ipairs(redis.call('HVALS', batch.leases)) do
  local lease = cmsgpack.unpack(packed)
  local progress = redis.call('HGET', batch.progress, lease.token)
  table.insert(leased, { lease.job, lease.worker, math.max(0, now - lease.since), progress })
end
local notice, posted = unpack(redis.call('HMGET', batch.state, 'notice', 'posted'))
return {
  redis.call('HMGET', batch.state, 'budget', 'spent', 'cancelled', 'opened'),
  notice and { notice, math.max(0, now - posted) },
  count_waiting(batch),
  leased,
}
