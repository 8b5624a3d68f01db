#!lua flags=allow-oom
for _, key in pairs(given_batches()[1]) do redis.call('UNLINK', key) end
redis.call('ZREM', batches, ARGV[1])
if redis.call('EXISTS', batches) == 0 then redis.call('UNLINK', bell) end
