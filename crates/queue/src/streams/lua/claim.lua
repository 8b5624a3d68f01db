#!lua
-- Leases one job to the token, from the batch that has waited longest for its turn.
local token, worker, cutoff, max_deliveries = unpack(ARGV)

local function grant(batch, entry, is_takeover)
  local lease = { token = token, worker = worker, entry = entry[1], job = entry[2][2], since = now_ms() }
  lease.is_takeover = is_takeover
  redis.call('HSET', batch.leases, token, cmsgpack.pack(lease))
  return lease
end

local function take(batch)
  local abandoned = bury(batch, cutoff, max_deliveries)
  if abandoned then
    local entry = redis.call('XCLAIM', batch.queue, GROUP, token, 0, abandoned.entry)[1]
    revoke(batch, abandoned)
    return grant(batch, entry, true)
  end
  -- Even an empty read would leave a consumer behind.
  if count_waiting(batch) > 0 then
    local read = redis.call('XREADGROUP', 'GROUP', GROUP, token, 'COUNT', 1, 'STREAMS', batch.queue, '>')
    return grant(batch, read[1][2][1], false)
  end
end

local repeated = resume(token)
if repeated then return repeated end

local serving = {}
for _, batch in ipairs(given_batches()) do
  local id, cancelled = unpack(redis.call('HMGET', batch.state, 'id', 'cancelled'))
  if id and not cancelled then
    batch.id, batch.turn = id, tonumber(redis.call('ZSCORE', batches, id))
    table.insert(serving, batch)
  end
end
table.sort(serving, function(left, right) return left.turn < right.turn end)

for _, batch in ipairs(serving) do
  local lease = take(batch)
  if lease then
    local last_turn = redis.call('ZRANGE', batches, -1, -1, 'WITHSCORES')[2]
    redis.call('ZADD', batches, last_turn + 1, batch.id)
    return describe(batch, lease)
  end
end
return false
