-- A lease is a pending entry of the batch's stream. Its token is the consumer's name, so that two slots
-- of one worker are fenced from each other too. XCLAIM and XACK check no owner: `find_lease` comes first.

local function find_lease(batch, token)
  local packed = redis.call('HGET', batch.leases, token)
  return packed and cmsgpack.unpack(packed)
end

local function count_waiting(batch)
  return redis.call('XLEN', batch.queue) - redis.call('HLEN', batch.leases)
end

-- JUSTID resets the idle time without counting a delivery.
local function renew(batch, lease)
  redis.call('XCLAIM', batch.queue, GROUP, lease.token, 0, lease.entry, 'JUSTID')
end

-- The entry must have been claimed by another token, or be finished with.
local function release(batch, lease)
  redis.call('XGROUP', 'DELCONSUMER', batch.queue, GROUP, lease.token)
  redis.call('HDEL', batch.leases, lease.token)
  redis.call('HDEL', batch.progress, lease.token, lease.token .. ':seq')
end

-- Releases a lease that will never commit, with whatever it had uploaded.
local function revoke(batch, lease)
  release(batch, lease)
  discard(batch, result_name(lease.token))
end

local function end_job(batch, lease, kind, detail)
  redis.call('XACK', batch.queue, GROUP, lease.entry)
  redis.call('XDEL', batch.queue, lease.entry)
  redis.call('HSET', batch.jobs, lease.job, ENDED)
  emit(batch, lease, kind, detail)
end

-- The leases last renewed before `cutoff`, oldest job first. An empty cutoff spares all.
local function run_out(batch, cutoff)
  local leases, held = {}, redis.call('HLEN', batch.leases)
  if cutoff == '' or held == 0 then return leases end
  local idle = now_ms() - cutoff
  -- The clock has been set back, so idle times mean nothing.
  if idle <= 0 then return leases end
  local overdue = redis.call('XPENDING', batch.queue, GROUP, 'IDLE', idle, '-', '+', held)
  -- Read again: Redis 7.0's clock runs during a script, and a stall just now must not count.
  idle = now_ms() - cutoff
  for _, pending in ipairs(overdue) do
    local _, token, its_idle, deliveries = unpack(pending)
    if its_idle > idle then
      local lease = find_lease(batch, token)
      lease.deliveries = deliveries
      table.insert(leases, lease)
    end
  end
  return leases
end

-- Ends the jobs whose last lease has run out, and returns the first that may be delivered again.
local function bury(batch, cutoff, max_deliveries)
  local abandoned
  for _, lease in ipairs(run_out(batch, cutoff)) do
    if lease.deliveries >= tonumber(max_deliveries) then
      end_job(batch, lease, 'dead', lease.deliveries)
      revoke(batch, lease)
    else
      abandoned = abandoned or lease
    end
  end
  return abandoned
end

local function describe(batch, lease)
  local fields = redis.call('XRANGE', batch.queue, lease.entry, lease.entry)[1][2]
  return { redis.call('HGET', batch.state, 'id'), lease.job, fields[4], lease.is_takeover and 1 or 0 }
end

-- Renews and describes the lease that an earlier claim with this token took, if it took one.
local function resume(token)
  for _, batch in ipairs(given_batches()) do
    local lease = find_lease(batch, token)
    if lease then
      renew(batch, lease)
      return describe(batch, lease)
    end
  end
  return false
end
