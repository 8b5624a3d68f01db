#!lua flags=allow-oom
-- Takes pairs of id and token. It goes by the stored event, so that a repeat cannot touch a job that has
-- since been enqueued again. The token tells events apart if an id recurs after Redis was emptied.
local batch = given_batches()[1]

for index = 1, #ARGV, 2 do
  local id, token = ARGV[index], ARGV[index + 1]
  local entry = redis.call('XRANGE', batch.events, id, id)[1]
  local event = entry and { job = entry[2][2], token = entry[2][6], kind = entry[2][8] }
  if event and event.token == token then
    redis.call('XDEL', batch.events, id)
    if event.kind ~= 'progress' then redis.call('HDEL', batch.jobs, event.job) end
    if event.kind == 'committed' then discard(batch, result_name(token)) end
  end
end
