-- Ends the ticket with the given token on one path, whoever owns it by now.
--
-- Keys   revoked; cancelled, the note of the owner who was last seen to have the ticket
-- Reply  done | lost, when it had already ended

local call = require("call")
local Note = require("note")
local Queue = require("queue")
local Record = require("record")
local Reply = require("reply")
local Ticket = require("ticket")
local Tree = require("tree")

-- Gives a holder whose lease ends now time to send its release.
local NOTE_OUTLASTS_LEASE = 60000

local paths, revoked = Tree.open(), call.key("revoked")
local ticket = Record.findByToken(paths[1].record, call.number("token"))
if not ticket then
  return call.get(revoked) and Reply.DONE or Reply.LOST
end

-- It tells the holder's release that its ticket was taken, not released by an earlier copy.
call.set(revoked, "1", "PXAT", call.digits(math.max(Ticket.ends(ticket), call.now()) + NOTE_OUTLASTS_LEASE))
Queue.remove(paths, ticket, {})
-- The owner may not have heard of its grant yet, and asks again.
if ticket.owner == call.args.owner then
  Note.leave(Reply.REVOKED_NOTE)
end
return Reply.DONE
