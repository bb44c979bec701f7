-- A reservation is a ticket that rests until its end, and whose owner ids all start with one tag.

local call = require("store/call")
local Queue = require("lock/queue")
local Record = require("lock/record")

local Reservation = {}

local function isCurrent(ticket)
  return ticket.held and ticket.restsUntil > call.now()
end

-- The reservation's first ticket on any of its paths, unless it is over. A forced release may have taken the others.
function Reservation.findRemains(paths, tag)
  for _, path in ipairs(paths.locked) do
    for ticket in Record.walk(path.record, Record.withTag(tag)) do
      if isCurrent(ticket) then
        return ticket
      end
    end
  end
end

local function hasAllKeys(paths, ticket)
  for _, path in ipairs(paths.locked) do
    if not Queue.findOn(path, ticket) then
      return false
    end
  end
  return true
end

-- The ticket, if the reservation is not over and has all its keys. What a forced release left may stand before it.
function Reservation.find(paths, tag)
  for ticket in Record.walk(paths[1].record, Record.withTag(tag)) do
    if isCurrent(ticket) and hasAllKeys(paths, ticket) then
      return ticket
    end
  end
end

-- The ticket of a step that is running, which it may do past the reservation's end.
function Reservation.findStep(paths, tag)
  for ticket in Record.walk(paths[1].record, Record.withTag(tag)) do
    if Queue.findLease(paths, ticket) then
      return ticket
    end
  end
end

-- The token, and the ms that are left.
function Reservation.reply(ticket)
  return { "reserved", call.digits(ticket.token), call.digits(ticket.restsUntil - call.now()) }
end

return Reservation
