-- Asks for a reservation: a ticket with a ttl of 0, whose minimum hold is the time that it is reserved for.
--
-- Takes  caller, paths and terms, from lock/include/params.lua
-- Args   tag       what the reservation's owner ids start with
-- Reply  reserved  token, and the ms that are left
--        queued    about how many are ahead, and the ms within which to ask again
--        busy      the ticket in the way, if any: the caller may not wait, or has withdrawn
--        ended     a late copy, whose ticket has ended
--        revoked   a late copy, whose ticket was released by force

local call = require("store/call")
local Ask = require("lock/ask")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reservation = require("reservation/reservation")
local Tombstone = require("lock/tombstone")

local paths, caller = Params.paths(), Params.caller()

local ticket = Reservation.find(paths, call.args.tag)
if not ticket then
  local _, granted, reply = Ask.run(paths, caller, Params.terms())
  if reply then
    return reply
  end
  ticket = granted
elseif ticket.owner ~= caller.owner then
  -- A repeat was granted while this call waited.
  Queue.remove(paths, caller, {})
end

-- A copy that arrives after the reservation was released must not take it again.
if not Tombstone.read(caller) then
  Tombstone.write(caller)
end
return Reservation.reply(ticket)
