-- What a caller has from its earlier requests for a turn, and how it loses that. An uncontended lock needs none of it.
--
-- Args  ttl

local call = require("call")
local Note = require("note")
local Queue = require("queue")
local Reply = require("reply")

local Standing = {}

-- Returns the outcome, as `Turn.ask` does, where earlier requests decide it. Otherwise nil, and a waiter's ticket.
function Standing.recall(paths, caller)
  if Note.read() then
    return { reply = Reply.toLateCopy() }
  end

  local ticket = Queue.findLive(paths, caller)
  if ticket and ticket.held then
    -- The first reply was lost, and the client counts its lease from this request.
    Queue.extend(paths, ticket, call.number("ttl"))
    return { ticket = ticket }
  end
  if not ticket then
    -- A late copy of a granted request must not cut its own minimum hold short.
    local old = Queue.findOn(paths[1], caller)
    if old and old.restsUntil > call.now() then
      return { reply = Reply.ENDED }
    end
    Standing.forfeit(paths, caller)
  end
  return nil, ticket
end

function Standing.forfeit(paths, caller)
  Queue.remove(paths, caller, {})
end

function Standing.refuse(paths, caller, blocker)
  Standing.forfeit(paths, caller)
  return { reply = Reply.busy(blocker), refused = true }
end

return Standing
