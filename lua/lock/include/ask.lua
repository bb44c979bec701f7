-- One ask: gives the caller a place in the queue or keeps it, and grants the lease once the ticket is admitted.
--
-- What an uncontended lock has no use for is required late, since building it takes time.

local call = require("store/call")
local Queue = require("lock/queue")
local Ticket = require("lock/ticket")
local Tokens = require("lock/tokens")
local Tombstone = require("lock/tombstone")
local Tree = require("lock/tree")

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

-- For a waiter's ticket or a newcomer's. Returns as `Ask.run` does, or "lostPlace" for a waiter who has lost its place.
local function advance(paths, caller, terms, ticket)
  local isNewcomer, now = ticket.token == math.huge, call.now()

  -- Find out whether it must wait, and whether it may. `blocked` is nil, or says who is in the way.
  local isCrowded = not Tree.isVacant(paths)
  local blocked = isCrowded and require("lock/crowd").judgeAndDropStalled(paths, ticket)
  if
    blocked
    and (terms.intent ~= "queue" or isNewcomer and require("lock/crowd").isFull(paths, terms.maxWaiters))
  then
    return "refused", nil, require("lock/standing").refuse(paths, caller, blocked)
  end

  -- Give it a token. A waiter who was overtaken remembers that in `commits`, and draws another at its grant.
  if isNewcomer then
    ticket.token = Tokens.draw(terms, 0)
  end
  local wasOvertaken = ticket.commits > 0
  local isOvertaken = wasOvertaken or not isNewcomer and require("lock/fences").isOvertaken(paths, ticket)
  if isOvertaken then
    ticket.commits = blocked and 1 or require("lock/fences").drawOutOfOrder(paths, terms, 0)
  end

  -- Store it as a waiter or as a holder.
  local needsWrite = not blocked
    or isOvertaken ~= wasOvertaken
    or ticket.expiry < now + Ticket.WAITER_TTL - FRESH
  if blocked then
    ticket.expiry = now + Ticket.WAITER_TTL
  else
    ticket.held, ticket.expiry = true, now + terms.ttl
    ticket.restsUntil = terms.minHold > 0 and now + terms.minHold or 0
  end
  if needsWrite then
    -- `Stall.pass` cannot reach the record of a waiter on a descendant, and only drops it from the ancestor's set.
    -- So a waiter who was missing there has lost its place.
    if not Tree.link(paths, ticket, blocked and blocked.behindSibling, not isNewcomer) then
      return "lostPlace"
    end
    Queue.saveLines(paths, ticket, ticket.owner)
  end

  if blocked then
    require("lock/stall").observe(paths, blocked, isNewcomer)
    if terms.echo then
      require("lock/hints").send(caller.owner, "echo")
    end
    return "queued", nil, require("lock/crowd").replyToWaiter(paths, blocked)
  end
  if isCrowded then
    require("lock/stall").afterGrant(paths, isNewcomer)
  end
  if terms.announces then
    require("lock/hints").afterGrant(paths)
  end
  return "granted", ticket
end

-- Returns the outcome; the ticket, if the caller holds; and the reply to give, if it does not. The outcomes are:
--
--   granted        it holds from now on
--   grantedBefore  it held already, and its lease is extended
--   queued         it waits
--   refused        it would have had to wait and may not, or it has withdrawn
--   late           its ticket had ended before this ask arrived
function Ask.run(paths, caller, terms)
  -- Earlier asks may have settled the matter, or have left a ticket that waits. On vacant paths they have left none.
  local outcome, ticket, reply
  if Tombstone.read(caller) or not Tree.isVacant(paths) then
    outcome, ticket, reply = require("lock/standing").recall(paths, caller, terms.ttl)
  end
  if outcome then
    return outcome, ticket, reply
  elseif terms.intent == "withdraw" then
    return "refused", nil, require("lock/standing").refuse(paths, caller)
  end

  if ticket then
    outcome, ticket, reply = advance(paths, caller, terms, ticket)
    if outcome ~= "lostPlace" then
      return outcome, ticket, reply
    end
    require("lock/standing").withdraw(paths, caller)
  end
  return advance(paths, caller, terms, newcomer(caller, terms))
end

return Ask
