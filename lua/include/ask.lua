-- One ask: gives the caller a place in the queue or keeps it, and grants the lease once the ticket is admitted.
--
-- What an uncontended lock has no use for is required late, since building it takes time.

local call = require("call")
local Queue = require("queue")
local Ticket = require("ticket")
local Tokens = require("tokens")
local Tombstone = require("tombstone")
local Tree = require("tree")

local Ask = {}

-- A waiter that asks more often than this pays for no write.
local FRESH = 250

-- Until it draws a token, it stands behind everybody.
local function newcomer(caller, terms)
  return {
    owner = caller.owner,
    token = math.huge,
    capacity = terms.capacity,
    expiry = 0,
    restsUntil = 0,
    commits = 0,
    label = terms.label,
  }
end

-- For a waiter's ticket or a newcomer's. Returns as `Ask.run` does, or "passed" for a waiter who has lost its place.
local function advance(paths, caller, terms, ticket)
  local isNewcomer, now = ticket.token == math.huge, call.now()

  -- Find out whether it must wait, and whether it may.
  local isCrowded = not Tree.isVacant(paths)
  local verdict = isCrowded and require("crowd").judgeOrPass(paths, ticket)
  if
    verdict and (terms.intent ~= "queue" or isNewcomer and require("crowd").isFull(paths, terms.maxWaiters))
  then
    return "refused", nil, require("standing").refuse(paths, caller, verdict)
  end

  -- Give it a token. A waiter who was overtaken remembers that in `commits`, and draws another at its grant.
  if isNewcomer then
    ticket.token = Tokens.draw(terms.counter, terms.counterLasts, 0)
  end
  local wasOvertaken = ticket.commits > 0
  local isOvertaken = wasOvertaken or not isNewcomer and require("fences").isOvertaken(paths, ticket)
  if isOvertaken then
    ticket.commits = verdict and 1
      or require("fences").drawOutOfOrder(paths, terms.counter, terms.counterLasts, 0)
  end

  -- Store it as a waiter or as a holder.
  local needsWrite = not verdict
    or isOvertaken ~= wasOvertaken
    or ticket.expiry < now + Ticket.WAITER_TTL - FRESH
  if verdict then
    ticket.expiry = now + Ticket.WAITER_TTL
  else
    ticket.held, ticket.expiry = true, now + terms.ttl
    ticket.restsUntil = terms.minHold > 0 and now + terms.minHold or 0
  end
  if needsWrite then
    Queue.saveLines(paths, ticket, ticket.owner)
    -- Whoever passes a waiter below its own path cannot reach that waiter's record, and only takes it out of the set of
    -- descendants. So a waiter who was missing from an ancestor's set has been passed.
    local wasMissing = Tree.link(paths, ticket, verdict and verdict.behindSibling)
    if wasMissing and not isNewcomer then
      return "passed"
    end
  end

  if verdict then
    require("stall").observe(paths, verdict, isNewcomer)
    if terms.echo then
      require("hints").send(caller.owner, "echo")
    end
    return "queued", nil, require("crowd").replyToWaiter(paths, verdict)
  end
  if isCrowded then
    require("stall").afterGrant(paths, isNewcomer)
  end
  if terms.announces then
    require("hints").afterGrant(paths)
  end
  return isNewcomer and "grantedAtOnce" or "grantedAfterWait", ticket
end

-- Returns the outcome; the ticket, if the caller holds; and the reply to give, if it does not. The outcomes are:
--
--   grantedAtOnce, grantedAfterWait  it holds from now on
--   grantedBefore                    it held already, and its lease is extended
--   queued                           it waits
--   refused                          it would have had to wait and may not, or it has withdrawn
--   late                             its ticket had ended before this ask arrived
function Ask.run(paths, caller, terms)
  -- Earlier asks may have settled the matter, or have left a ticket that waits.
  local outcome, ticket, reply
  if Tombstone.read(caller) or not Tree.isVacant(paths) then
    outcome, ticket, reply = require("standing").recall(paths, caller, terms.ttl)
  end
  if outcome then
    return outcome, ticket, reply
  elseif terms.intent == "leave" then
    return "refused", nil, require("standing").refuse(paths, caller)
  end

  if ticket then
    outcome, ticket, reply = advance(paths, caller, terms, ticket)
    if outcome ~= "passed" then
      return outcome, ticket, reply
    end
    require("standing").withdraw(paths, caller)
  end
  return advance(paths, caller, terms, newcomer(caller, terms))
end

return Ask
