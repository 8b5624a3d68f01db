#!lua flags=no-writes
local rung = redis.call('XREVRANGE', bell, '+', '-', 'COUNT', 1)[1]
return { now_ms(), rung and rung[1] or '0-0', redis.call('ZRANGE', batches, 0, -1) }
