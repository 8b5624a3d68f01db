-- Each worker is stored as `<expiry> <json>`, since Redis 7.0 cannot expire one field of a hash.

local function read_roster()
  local roster, fields, now = {}, redis.call('HGETALL', workers), now_ms()
  for index = 1, #fields, 2 do
    local expiry, info = string.match(fields[index + 1], '^(%d+) (.*)$')
    expiry = tonumber(expiry)
    table.insert(roster, { name = fields[index], expiry = expiry, info = info, alive = expiry >= now })
  end
  return roster
end

-- Drops the workers that have expired, and lets the key expire with the last of the others.
local function tidy_roster()
  local last = 0
  for _, worker in ipairs(read_roster()) do
    if worker.alive then last = math.max(last, worker.expiry) else redis.call('HDEL', workers, worker.name) end
  end
  redis.call('PEXPIREAT', workers, last)
end
