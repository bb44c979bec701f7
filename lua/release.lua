-- Gives up a lease or a place in the queue.
--
-- Keys   revoked, the note of a forced release; begun, under `once`
-- Args   dropMinHold; hold, for the hints; under `once`, hadNoEffect and keep
-- Reply  done | lost, when the lease was revoked. A missing ticket alone is no loss: this may be a resend.

local call = require("call")
local Note = require("note")
local Queue = require("queue")
local Reply = require("reply")
local Tree = require("tree")

local revoked = call.get(call.key("revoked"))
Queue.release(Tree.open(), Queue.caller(), {
  dropMinHold = revoked or call.flag("dropMinHold"),
  hold = call.args.hold,
  leaveNote = not Note.read(),
})
if call.key("begun") then
  require("request").endTry(call.key("begun"), call.args.owner, call.flag("hadNoEffect"), call.args.keep)
end
return revoked and Reply.LOST or Reply.DONE
