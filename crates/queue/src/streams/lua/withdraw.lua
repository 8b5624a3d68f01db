#!lua flags=allow-oom
local batch = given_batches()[1]
local cutoff, cancel = unpack(ARGV)

if not is_open(batch) then return {} end
if cancel == '1' then redis.call('HSET', batch.state, 'cancelled', 1) end
for _, lease in ipairs(run_out(batch, cutoff)) do revoke(batch, lease) end

local leased = {}
for _, packed in ipairs(redis.call('HVALS', batch.leases)) do leased[cmsgpack.unpack(packed).job] = true end

local left, jobs = {}, redis.call('HGETALL', batch.jobs)
for index = 1, #jobs, 2 do
  local job, entry = jobs[index], jobs[index + 1]
  if entry == ENDED or leased[job] then
    table.insert(left, job)
  else
    redis.call('XDEL', batch.queue, entry)
    redis.call('HDEL', batch.jobs, job)
  end
end
return left
