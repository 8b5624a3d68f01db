#!lua flags=allow-oom
local name, info, lifetime = unpack(ARGV)

redis.call('HSET', workers, name, string.format('%d %s', now_ms() + lifetime, info))
tidy_roster()
