-- Redis does not roll a script back, so each checks before it writes. Those that free memory or keep a
-- lease alive carry `allow-oom`; a full Redis refuses the other writers whole.

local GROUP = 'workers'
local ENDED = 'ended'

-- The order is that of keys.rs, which says what each key holds.
local batches, bell, workers = KEYS[1], KEYS[2], KEYS[3]
local SHARED_KEYS = 3
local BATCH_KEYS = { 'state', 'queue', 'jobs', 'leases', 'progress', 'events', 'receipts', 'contents' }

local function given_batches()
  local given = {}
  for offset = SHARED_KEYS, #KEYS - 1, #BATCH_KEYS do
    local batch = {}
    for index, name in ipairs(BATCH_KEYS) do batch[name] = KEYS[offset + index] end
    table.insert(given, batch)
  end
  return given
end

local function is_open(batch)
  return redis.call('EXISTS', batch.state) == 1
end

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Compares natural numbers as text, since Lua's own lose digits above 2^53.
local function is_less(left, right)
  return #left < #right or (#left == #right and left < right)
end

local function ring_bell()
  redis.call('XADD', bell, 'MAXLEN', 1, '*', 'rung', '')
end

local function emit(batch, lease, kind, detail)
  redis.call('XADD', batch.events, '*',
    'job', lease.job, 'worker', lease.worker, 'token', lease.token, 'kind', kind, 'detail', detail)
end
