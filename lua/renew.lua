-- Extends a live lease.
--
-- Keys   begun, under `once`
-- Args   ttl; recordLasts, under `once`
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
if call.key("begun") then
  require("request").prolong(call.key("begun"), call.args.owner, call.args.recordLasts)
end
return Reply.DONE
