-- A reservation is a ticket that rests until its end, and whose owner ids all start with one tag.
--
-- Args  tag

local call = require("call")
local Queue = require("queue")
local Record = require("record")

local Reservation = {}

-- The reservation's next ticket on one path, unless the reservation is over.
function Reservation.findOn(path, previous)
  local ticket = Record.findByPrefix(path.record, call.args.tag, previous)
  while ticket and not (ticket.held and ticket.restsUntil > call.now()) do
    ticket = Record.findByPrefix(path.record, call.args.tag, ticket)
  end
  return ticket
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
function Reservation.find(paths)
  local ticket = Reservation.findOn(paths[1])
  while ticket and not hasAllKeys(paths, ticket) do
    ticket = Reservation.findOn(paths[1], ticket)
  end
  return ticket
end

function Reservation.reply(ticket)
  return { "reserved", call.digits(ticket.token), call.digits(ticket.restsUntil - call.now()) }
end

return Reservation
