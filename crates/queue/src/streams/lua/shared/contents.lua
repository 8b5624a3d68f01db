-- Blobs and results: chunks `<name>:<index>`, then a manifest `<name>` that marks them complete.

local function result_name(token)
  return 'result:' .. token
end

-- Only the last chunk comes with a manifest. Refusing gaps is what lets `discard` find every chunk.
local function store_chunk(batch, name, index, chunk, manifest)
  if index ~= '0' and redis.call('HEXISTS', batch.contents, name .. ':' .. (index - 1)) == 0 then
    return 'gap'
  end
  redis.call('HSET', batch.contents, name .. ':' .. index, chunk)
  if manifest == '' then return 'more' end
  redis.call('HSET', batch.contents, name, manifest)
  return 'done'
end

local function discard(batch, name)
  redis.call('HDEL', batch.contents, name)
  local index = 0
  while redis.call('HDEL', batch.contents, name .. ':' .. index) == 1 do index = index + 1 end
end
