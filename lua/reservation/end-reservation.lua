-- Ends a reservation. While a step is running it ends nothing, since that step may yet sell what is reserved.
-- A second copy gets the first answer, and does not touch a newer reservation.
--
-- Takes  caller and paths, from lock/include/params.lua
-- Args   tag             what the reservation's owner ids start with
-- Reply  done            it has ended
--        lost            there was none
--        busy            the running step's ticket
--        ended, revoked  the owner id was used before, which the client never does

local call = require("store/call")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")
local Reservation = require("reservation/reservation")
local Tombstone = require("lock/tombstone")

local caller, tag = Params.caller(), call.args.tag
local tombstone = Tombstone.read(caller)
if tombstone == "done" or tombstone == "lost" then
  return { tombstone }
elseif tombstone then
  return Reply.toLateCopy(tombstone)
end

local paths = Params.paths()
local step = Reservation.findStep(paths, tag)
if step then
  return Tombstone.keepReply(caller, Reply.busy(step, paths[1]))
end

local ticket = Reservation.find(paths, tag) or Reservation.findRemains(paths, tag)
if ticket then
  Queue.remove(paths, ticket, {})
end
return Tombstone.keepReply(caller, ticket and Reply.DONE or Reply.LOST)
