-- Asks for a turn: takes a place in the queue or keeps it, and grants the lease when the turn has come.
--
-- Keys  counter
-- Args  counterLasts, where there are many counters; capacity; ttl; minHold; label; announces, to tell the next waiter of a grant;
--       intent: "queue"; "try", which leaves if it is refused; or "leave", which takes no new grant either
--
-- What an uncontended lock has no use for is required late, since building it takes time.

local call = require("call")
local Note = require("note")
local Queue = require("queue")
local Ticket = require("ticket")
local Tree = require("tree")

local Turn = {}

-- A waiter that asks more often than this pays for no write.
local FRESH = 250

local function newcomer(caller)
  return {
    owner = caller.owner,
    token = math.huge,
    capacity = call.number("capacity"),
    expiry = 0,
    restsUntil = 0,
    commits = 0,
    label = call.args.label,
  }
end

-- The clock keeps tokens rising if the counter is lost, and the counter if the clock steps back.
local function nextToken()
  local counter = call.key("counter")
  local token = math.max(tonumber(call.get(counter) or 0) + 1, call.microseconds())
  if call.args.counterLasts then
    call.set(counter, call.digits(token), "PX", call.args.counterLasts)
  else
    call.set(counter, call.digits(token))
  end
  return token
end

-- For a waiter's ticket, or a newcomer's. Returns nothing where the waiter has lost its place.
local function advance(paths, caller, ticket)
  local isNewcomer, now = ticket.token == math.huge, call.now()
  local isCrowded = not Tree.isVacant(paths)
  local verdict = isCrowded and require("crowd").judge(paths, ticket)
  if verdict and (call.args.intent ~= "queue" or isNewcomer and require("crowd").isFull(paths)) then
    return require("standing").refuse(paths, caller, verdict.blocker)
  end

  ticket.token = isNewcomer and nextToken() or ticket.token
  local needsWrite = not verdict or ticket.expiry < now + Ticket.WAITER_TTL - FRESH
  if verdict then
    ticket.expiry, ticket.behindSibling = now + Ticket.WAITER_TTL, verdict.behindSibling
  else
    local minHold = call.number("minHold")
    ticket.held, ticket.expiry, ticket.restsUntil =
      true, now + call.number("ttl"), minHold > 0 and now + minHold or 0
  end
  if needsWrite and not Queue.save(paths, ticket) and not isNewcomer then
    -- An ancestor has passed it, which can take it out of its own set but not out of this record.
    require("standing").forfeit(paths, caller)
    return nil
  end

  if verdict then
    return { reply = require("crowd").keepWaiting(paths, caller, verdict, isNewcomer), queued = true }
  elseif isCrowded then
    require("stall").noteGrant(paths, isNewcomer)
  end
  if call.flag("announces") then
    require("hints").afterGrant(paths)
  end
  return { ticket = ticket, isNewGrant = true, hasWaited = not isNewcomer }
end

-- Where the caller holds the lock, returns its `ticket`, and `isNewGrant` and `hasWaited` unless it held it before.
-- Otherwise returns the `reply` to give, and whether it is `queued` or has just been `refused`.
function Turn.ask(paths, caller)
  local outcome, ticket
  if Note.read() or not Tree.isVacant(paths) then
    outcome, ticket = require("standing").recall(paths, caller)
  end
  if outcome then
    return outcome
  elseif call.args.intent == "leave" then
    return require("standing").refuse(paths, caller)
  end
  return ticket and advance(paths, caller, ticket) or advance(paths, caller, newcomer(caller))
end

return Turn
