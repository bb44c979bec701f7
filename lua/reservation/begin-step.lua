-- Gives one step a lease on a reservation's ticket, once no other step has one. Of the terms it uses the counter, the
-- intent, the ttl and the label, without which the reservation keeps its own.
--
-- Takes  caller, paths, terms and reads, from lock/include/params.lua
-- Args   tag      what the reservation's owner ids start with
-- Reply  held     token, capacity, the number that commits start above, and a value for each of `reads`
--        queued   2, and the ms until the lease of the running step ends
--        busy     the running step's ticket: the caller may not wait
--        lost     there is no such reservation
--        ended    a late copy, whose ticket has ended
--        revoked  a late copy, whose ticket was released by force

local call = require("store/call")
local Fences = require("lock/fences")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")
local Reservation = require("reservation/reservation")
local Tombstone = require("lock/tombstone")

-- Steps have no queue, so none of them is told that it is next.
local AHEAD = 2

local paths, caller, terms = Params.paths(), Params.caller(), Params.terms()
local tombstone = Tombstone.read(caller)
if tombstone then
  return tombstone == "lost" and Reply.LOST or Reply.toLateCopy(tombstone)
end

local ticket = Queue.findLease(paths, caller)
if ticket then
  -- The first reply was lost.
  Queue.extend(paths, ticket, terms.ttl)
  return Reply.held(ticket, Params.reads())
end

ticket = Reservation.find(paths, call.args.tag)
if not ticket then
  return Tombstone.keepReply(caller, Reply.LOST)
elseif ticket.expiry > call.now() then
  return terms.intent == "queue" and Reply.queued(AHEAD, ticket.expiry)
    or Tombstone.keepReply(caller, Reply.busy(ticket, paths[1]))
end

-- A copy whose reply was lost may have left this owner on an earlier reservation, where it would be found first.
if ticket.owner ~= caller.owner then
  Queue.remove(paths, caller, {})
end

-- The step's fencing token. It numbers its commits from there, and so above those of all steps before it.
local commits = Fences.drawOutOfOrder(paths, terms, ticket.commits + 1)
Queue.handOver(
  paths,
  ticket,
  { owner = caller.owner, ttl = terms.ttl, commits = commits, label = terms.label }
)
return Reply.held(ticket, Params.reads())
