#!lua flags=no-writes
local alive = {}
for _, worker in ipairs(read_roster()) do
  if worker.alive then table.insert(alive, worker.info) end
end
return alive
