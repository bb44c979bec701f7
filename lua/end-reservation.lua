-- Ends a reservation. A step that is running keeps the keys until it is done.
-- A second copy gets the first answer, and leaves a newer reservation alone.
--
-- Reply  done | lost, when there was none

local Note = require("note")
local Queue = require("queue")
local Reservation = require("reservation")
local Tree = require("tree")

if Note.read() then
  return { Note.read() }
end

local paths = Tree.open()
local ticket = Reservation.find(paths) or Reservation.findRemains(paths)

if ticket and Queue.findLease(paths, ticket) then
  ticket.restsUntil = 0
  Queue.save(paths, ticket)
elseif ticket then
  Queue.remove(paths, ticket, {})
end
Note.leave(ticket and "done" or "lost")
return { Note.read() }
