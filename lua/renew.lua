-- Extends a live lease.
--
-- Keys   begun, under `once`
-- Args   ttl; keep and recordLasts, under `once`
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
  -- Where the clock has stepped back, the lease outlasts this renewal, and the record must outlast the lease.
  local lasts = math.max(call.number("recordLasts"), ticket.expiry - call.now() + call.number("keep"))
  require("request").prolong(call.key("begun"), call.args.owner, call.digits(lasts))
end
return Reply.DONE
