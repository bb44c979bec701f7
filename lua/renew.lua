-- Extends a live lease.
--
-- Args   ttl
-- Reply  done | lost

local call = require("call")
local Queue = require("queue")
local Reply = require("reply")
local Tree = require("tree")

local paths = Tree.open()
local ticket = Queue.findLease(paths, Queue.caller())
if not ticket then
  return Reply.LOST
end
Queue.extend(paths, ticket, call.number("ttl"))
return Reply.DONE
