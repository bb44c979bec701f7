-- Gives one step a lease on a reservation's ticket, once no other step has one.
--
-- Args   ttl; label, or none to keep the reservation's; intent, as for a turn
-- Reply  held | queued | busy | ended | revoked | lost, when there is no such reservation

local call = require("call")
local Fences = require("fences")
local Note = require("note")
local Queue = require("queue")
local Reply = require("reply")
local Reservation = require("reservation")
local Tree = require("tree")

-- Steps have no queue, so none of them is told that it is next.
local AHEAD = 2
-- Keeps the answer for a resend.
local LOST_NOTE = "lost"

local paths, caller, ttl = Tree.open(), Queue.caller(), call.number("ttl")
if Note.read() then
  return Note.read() == LOST_NOTE and Reply.LOST or Reply.toLateCopy()
end

local ticket = Queue.findLease(paths, caller)
if ticket then
  -- The first reply was lost.
  Queue.extend(paths, ticket, ttl)
  return Reply.held(ticket)
end

ticket = Reservation.find(paths)
if not ticket then
  Note.leave(LOST_NOTE)
  return Reply.LOST
elseif ticket.expiry > call.now() then
  return call.args.intent == "queue" and Reply.queued(AHEAD, ticket.expiry) or Reply.busy(ticket)
end

-- The step's fencing token. It numbers its commits from there, and so above those of all steps before it.
local commits = Fences.drawOutOfTurn(paths, ticket.commits + 1)
Queue.handOver(paths, ticket, { owner = caller.owner, ttl = ttl, commits = commits, label = call.args.label })
return Reply.held(ticket)
