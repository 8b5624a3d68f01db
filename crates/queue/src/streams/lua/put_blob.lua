#!lua
local batch = given_batches()[1]
local name, index, chunk, manifest = unpack(ARGV)

if not is_open(batch) then return 'refused' end
if redis.call('HEXISTS', batch.contents, name) == 1 then return 'done' end
return store_chunk(batch, name, index, chunk, manifest)
