#!lua flags=allow-oom
redis.call('HDEL', workers, ARGV[1])
tidy_roster()
