-- Releases a ticket that is held, or withdraws one that waits.
--
-- Takes  caller and paths, from include/params.lua
-- Keys   revoked      there if the ticket with this token was released by force
-- Args   dropMinHold  flag: the release also ends the minimum hold
--        holdHint     how long this lease was held, for the waiter after the next (include/hints.lua)
--        hadNoEffect  flag, for the hook: the work never started, or has refused its request
-- Reply  done         also where there is no ticket, since this may be a resend
--        lost         the ticket was released by force

local call = require("store/call")
local Hook = require("lock/hook")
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
Hook.afterRelease(caller, call.flag("hadNoEffect"))
return revoked and Reply.LOST or Reply.DONE
