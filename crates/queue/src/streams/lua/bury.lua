#!lua flags=allow-oom
local cutoff, max_deliveries = unpack(ARGV)

bury(given_batches()[1], cutoff, max_deliveries)
