#!lua flags=allow-oom
return resume(ARGV[1])
