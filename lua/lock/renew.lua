-- Extends a live lease.
--
-- Takes  caller and paths, from include/params.lua
-- Keys   begun        under `once`: the request's record
--        fences       for each path, where the lease's token was drawn out of order (include/fences.lua)
-- Args   ttl          the least that the lease lasts from now
--        keep         under `once`: how long the record lasts after the lease
--        recordLasts  under `once`: the least that it lasts from now
-- Reply  done         the lease is extended
--        lost         the caller has no live lease

local call = require("store/call")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")

local paths = Params.paths()
local ticket = Queue.findLease(paths, Params.caller())
if not ticket then
  return Reply.LOST
end
Queue.extend(paths, ticket, call.number("ttl"))
if call.keys.fences then
  require("lock/fences").prolong(paths, call.number("ttl"))
end
if call.keys.begun then
  require("once/request").prolong(call.keys.begun, ticket, call.number("keep"), call.number("recordLasts"))
end
return Reply.DONE
