-- Ends a reservation. While a step is running it ends nothing, since that step may yet sell what is reserved.
-- A second copy gets the first answer, and leaves a newer reservation alone.
--
-- Reply  done | busy | lost, when there was none

local Note = require("note")
local Queue = require("queue")
local Reply = require("reply")
local Reservation = require("reservation")
local Tree = require("tree")

if Note.read() == "done" or Note.read() == "lost" then
  return { Note.read() }
elseif Note.read() then
  return Reply.toLateCopy()
end

local paths = Tree.open()
local step = Reservation.findStep(paths)
if step then
  return Reply.busy(step)
end

local ticket = Reservation.find(paths) or Reservation.findRemains(paths)
if ticket then
  Queue.remove(paths, ticket, {})
end
Note.leave(ticket and "done" or "lost")
return { Note.read() }
