-- Reads more keys under a live lease.
--
-- Reply  done, values... | lost

local Queue = require("queue")
local Reply = require("reply")
local Tree = require("tree")

return Queue.findLease(Tree.open(), Queue.caller()) and Reply.withValues({ "done" }) or Reply.LOST
