-- Gives up a lease's minimum hold. The lease itself goes on until it runs out.
--
-- Takes  caller and paths, from include/params.lua
-- Reply  done  the ticket has no minimum hold now
--        lost  the caller has no live lease

local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")

local paths = Params.paths()
local ticket = Queue.findLease(paths, Params.caller())
if not ticket then
  return Reply.LOST
end
ticket.restsUntil = 0
Queue.save(paths, ticket)
return Reply.DONE
