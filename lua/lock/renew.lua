-- Extends a live lease.
--
-- Takes  caller and paths, from include/params.lua
-- Keys   fences       for each path, where the lease's token was drawn out of order (include/fences.lua)
-- Args   ttl          the least that the lease lasts from now
--        dropMinHold  flag: it also gives up the minimum hold
-- Reply  done         the lease is extended
--        lost         the caller has no live lease

local call = require("store/call")
local Hook = require("lock/hook")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")

local paths = Params.paths()
local ticket = Queue.findLease(paths, Params.caller())
if not ticket then
  return Reply.LOST
end
if call.flag("dropMinHold") then
  ticket.restsUntil = 0
end
Queue.extend(paths, ticket, call.number("ttl"))
if call.keys.fences then
  require("lock/fences").prolong(paths, call.number("ttl"))
end
Hook.afterRenewal(ticket)
return Reply.DONE
