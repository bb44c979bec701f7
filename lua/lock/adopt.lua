-- Takes over a live lease from the owner who transferred it. The caller's token is that of the giver's ticket.
--
-- Takes  caller, paths and reads, from include/params.lua
-- Keys   giverTombstone  the giver's tombstone
-- Args   giver           the giver's owner id
--        capacity        must be that of the giver's ticket
--        ttl             how long the new lease lasts
--        label           a JSON string, or none to keep the giver's
-- Reply  held            token, capacity, the number that commits start above, and a value for each of `reads`
--        lost            the giver has no such lease, or this is a late copy

local call = require("store/call")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")
local Tombstone = require("lock/tombstone")

local paths, caller, ttl = Params.paths(), Params.caller(), call.number("ttl")

local ticket = Queue.findLease(paths, caller)
if ticket then
  -- The first reply was lost.
  Queue.extend(paths, ticket, ttl)
  return Reply.held(ticket, Params.reads())
end

local giver = { owner = call.args.giver, token = caller.token }
local given = not Tombstone.read(caller) and Queue.findLease(paths, giver)
if not given or given.capacity ~= call.number("capacity") then
  return Reply.LOST
end
-- Only an exclusive holder commits. For any other the number is its fencing token, by which `forceRelease` finds it.
local commits = given.capacity ~= 1 and given.commits or 0
Queue.handOver(paths, given, { owner = caller.owner, ttl = ttl, commits = commits, label = call.args.label })
-- The giver never releases, and so writes no tombstone of its own.
call.set(call.keys.giverTombstone, "1", "PX", call.digits(Tombstone.LASTS))
return Reply.held(given, Params.reads())
