-- Releases a ticket that is held, or withdraws one that waits.
--
-- Takes  caller and paths, from include/params.lua
-- Keys   revoked      there if the ticket with this token was released by force
--        begun        under `once`: the request's record
-- Args   dropMinHold  flag: the release also ends the minimum hold
--        holdHint     how long this lease was held, for the waiter after the next (include/hints.lua)
--        hadNoEffect  flag, under `once`: this try does not count as an attempt
--        keep         under `once`: how long the record lasts from now
-- Reply  done         also where there is no ticket, since this may be a resend
--        lost         the ticket was released by force

local call = require("store/call")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")
local Tombstone = require("lock/tombstone")

local caller, revoked = Params.caller(), call.get(call.keys.revoked)
Queue.release(Params.paths(), caller, {
  dropMinHold = revoked or call.flag("dropMinHold"),
  holdHint = call.args.holdHint,
  withTombstone = not Tombstone.read(caller),
})
if call.keys.begun then
  require("once/request").endTry(call.keys.begun, caller.owner, call.flag("hadNoEffect"), call.number("keep"))
end
return revoked and Reply.LOST or Reply.DONE
