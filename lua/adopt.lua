-- Takes over a live lease from the owner who transferred it.
--
-- Keys   giverCancelled, the giver's note
-- Args   giver; capacity; ttl; label, or none to keep the giver's
-- Reply  held | lost

local call = require("call")
local Note = require("note")
local Queue = require("queue")
local Reply = require("reply")
local Tree = require("tree")

local paths, caller, ttl = Tree.open(), Queue.caller(), call.number("ttl")

local ticket = Queue.findLease(paths, caller)
if ticket then
  -- The first reply was lost.
  Queue.extend(paths, ticket, ttl)
  return Reply.held(ticket)
end

local given = not Note.read() and Queue.findLease(paths, { owner = call.args.giver, token = caller.token })
if not given or given.capacity ~= call.number("capacity") then
  return Reply.LOST
end
Queue.handOver(paths, given, { owner = caller.owner, ttl = ttl, commits = 0, label = call.args.label })
-- The giver never releases, and so leaves no note of its own.
call.set(call.key("giverCancelled"), "1", "PX", call.digits(Note.LASTS))
return Reply.held(given)
