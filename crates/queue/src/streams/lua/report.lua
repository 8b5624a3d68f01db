#!lua flags=allow-oom
-- Allowed in a full Redis: a report is small, and the budget holds only while spend is counted.
local MAX_SPENT = '9223372036854775807'
local batch = given_batches()[1]
local token, job, worker, seq, progress, cost = unpack(ARGV)

if not is_open(batch) or redis.call('SADD', batch.receipts, token .. ':' .. seq) == 0 then return end
if type(redis.pcall('HINCRBY', batch.state, 'spent', cost)) == 'table' then
  redis.call('HSET', batch.state, 'spent', MAX_SPENT)
end
emit(batch, { token = token, job = job, worker = worker }, 'progress', progress)

if find_lease(batch, token) then
  local latest = redis.call('HGET', batch.progress, token .. ':seq')
  if not latest or is_less(latest, seq) then
    redis.call('HSET', batch.progress, token, progress, token .. ':seq', seq)
  end
end
