-- Moves a reservation's end to some time from now, and never earlier. A second copy does not move it again.
--
-- Args   duration
-- Reply  reserved, token, ms left | lost

local call = require("call")
local Note = require("note")
local Queue = require("queue")
local Reply = require("reply")
local Reservation = require("reservation")
local Tree = require("tree")

local paths = Tree.open()
local ticket = Reservation.find(paths)
if not Note.read() then
  Note.leave(call.digits(ticket and ticket.token or 0))
  if ticket then
    ticket.restsUntil = math.max(ticket.restsUntil, call.now() + call.number("duration"))
    Queue.save(paths, ticket)
  end
end
-- A reservation that was taken since the first copy has not been extended.
return ticket and ticket.token == tonumber(Note.read()) and Reservation.reply(ticket) or Reply.LOST
