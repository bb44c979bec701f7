-- Gives up a lease's minimum hold, and leaves the lease to run out.
--
-- Reply  done | lost

local Queue = require("queue")
local Reply = require("reply")
local Tree = require("tree")

local paths = Tree.open()
local ticket = Queue.findLease(paths, Queue.caller())
if not ticket then
  return Reply.LOST
end
ticket.restsUntil = 0
Queue.save(paths, ticket)
return Reply.DONE
