-- Asks for a turn: takes a place in the queue or keeps it, and grants the lease when the turn has come.
--
-- Args  capacity; ttl; minHold; label; announces, to tell the next waiter of a grant;
--       intent: "queue"; "try", which leaves if it is refused; or "leave", which takes no new grant either
--
-- What an uncontended lock has no use for is required late, since building it takes time.

local call = require("call")
local Note = require("note")
local Queue = require("queue")
local Ticket = require("ticket")
local Tokens = require("tokens")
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

-- For a waiter's ticket, or a newcomer's. Returns nothing where the waiter has lost its place.
local function advance(paths, caller, ticket)
  local isNewcomer, now = ticket.token == math.huge, call.now()
  local isCrowded = not Tree.isVacant(paths)
  local verdict = isCrowded and require("crowd").judge(paths, ticket)
  if verdict and (call.args.intent ~= "queue" or isNewcomer and require("crowd").isFull(paths)) then
    return require("standing").refuse(paths, caller, verdict.blocker)
  end

  ticket.token = isNewcomer and Tokens.draw(0) or ticket.token
  local wasOvertaken = ticket.commits > 0
  local isOvertaken = wasOvertaken or not isNewcomer and require("fences").isOvertaken(paths, ticket)
  if isOvertaken then
    ticket.commits = verdict and 1 or require("fences").drawOutOfTurn(paths, 0)
  end
  local needsWrite = not verdict
    or isOvertaken ~= wasOvertaken
    or ticket.expiry < now + Ticket.WAITER_TTL - FRESH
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
