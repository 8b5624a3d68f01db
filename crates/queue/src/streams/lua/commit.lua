#!lua
-- Takes one chunk of a result. The last one commits it.
local batch = given_batches()[1]
local token, index, chunk, manifest = unpack(ARGV)

if redis.call('SISMEMBER', batch.receipts, token) == 1 then return 'done' end
local lease = find_lease(batch, token)
if not lease then return 'refused' end

local upload = store_chunk(batch, result_name(token), index, chunk, manifest)
if upload == 'done' then
  redis.call('SADD', batch.receipts, token)
  end_job(batch, lease, 'committed', '')
  release(batch, lease)
else
  renew(batch, lease)
end
return upload
