-- Asks for a reservation: a lock with no lease, whose minimum hold is the time that it is reserved for.
--
-- Reply  reserved, token, ms left | queued | busy | ended | revoked

local Note = require("note")
local Queue = require("queue")
local Reservation = require("reservation")
local Tree = require("tree")
local Turn = require("turn")

local paths, caller = Tree.open(), Queue.caller()

local ticket = Reservation.find(paths)
if not ticket then
  local turn = Turn.ask(paths, caller)
  if turn.reply then
    return turn.reply
  end
  ticket = turn.ticket
elseif ticket.owner ~= caller.owner then
  -- A repeat was granted while this call waited.
  Queue.remove(paths, caller, {})
end

-- A copy that arrives after the reservation was released must not take it again.
if not Note.read() then
  Note.leave()
end
return Reservation.reply(ticket)
