-- Moves a reservation's end to some time from now, and never earlier. A second copy does not move it again.
-- A step that runs past the end has kept the keys, so until it ends the reservation can still be extended.
--
-- Takes  caller and paths, from lock/include/params.lua
-- Args   tag       what the reservation's owner ids start with
--        duration  from now to the new end
-- Reply  reserved  token, and the ms that are left
--        lost      there is no such reservation

local call = require("store/call")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")
local Reservation = require("reservation/reservation")
local Tombstone = require("lock/tombstone")

local paths, caller = Params.paths(), Params.caller()
local ticket = Reservation.find(paths, call.args.tag) or Reservation.findStep(paths, call.args.tag)
-- The tombstone keeps the token that the first copy found.
if not Tombstone.read(caller) then
  Tombstone.write(caller, call.digits(ticket and ticket.token or 0))
  if ticket then
    ticket.restsUntil = math.max(ticket.restsUntil, call.now() + call.number("duration"))
    Queue.save(paths, ticket)
  end
end
-- A reservation that was taken since the first copy has not been extended, and one that was may be over again.
local isExtended = ticket and ticket.token == tonumber(Tombstone.read(caller))
return isExtended and ticket.restsUntil > call.now() and Reservation.reply(ticket) or Reply.LOST
