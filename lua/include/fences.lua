-- Tokens rise in the order of arrival, and a lease's fencing token is mostly that of its ticket. A reservation's step
-- draws a new one out of turn, and so must every waiter whom such a token has overtaken. It is kept in the ticket's
-- `commits`, since the ticket's own token is its place among those of other paths.
--
-- A path's `fence` is a note of the last tokens drawn out of turn: "<on the path itself> <below it>".

local call = require("call")
local Tokens = require("tokens")

local Fences = {}

-- Long enough for every live waiter to ask, and to note in its ticket that it was overtaken.
local NOTE_LASTS = "10000"

local function readNote(path)
  local own, below = (call.get(path.fence) or "0 0"):match("^(%d+) (%d+)")
  return { own = own, below = below }
end

function Fences.drawOutOfTurn(paths, least)
  local token = Tokens.draw(least)
  for _, path in ipairs(paths) do
    local note = readNote(path)
    note[path.locked and "own" or "below"] = call.digits(token)
    call.set(path.fence, note.own .. " " .. note.below, "PX", NOTE_LASTS)
  end
  return token
end

function Fences.isOvertaken(paths, ticket)
  for _, path in ipairs(paths) do
    local note = call.get(path.fence) and readNote(path)
    if note and math.max(tonumber(note.own), path.locked and tonumber(note.below) or 0) > ticket.token then
      return true
    end
  end
  return false
end

return Fences
