-- The replies that several scripts give. src/core/lock/replies.ts reads them.

local call = require("store/call")
local Ticket = require("lock/ticket")
local Values = require("commit/values")

local Reply = {}

Reply.DONE = { "done" }
Reply.LOST = { "lost" }
Reply.ENDED = { "ended" }
Reply.REVOKED = { "revoked" }

-- A grant: the token, the capacity, the number that commits start above, and the value of each place in `reads`.
function Reply.held(ticket, reads)
  local digits = call.digits
  local reply = { "held", digits(ticket.token), digits(ticket.capacity), digits(ticket.commits) }
  return reads and Values.addTo(reply, reads, Values.fetch(reads)) or reply
end

-- About how many come first, and the ms until `askBy`, when the way may be clear without any hint.
function Reply.queued(ahead, askBy)
  return { "queued", call.digits(ahead), call.digits(askBy - call.now()) }
end

-- Where there is a blocker: the time, the number of the path at or below which it stands, and its line.
function Reply.busy(blocker, path)
  if not blocker then
    return { "busy", "=" }
  end
  local where = path.index .. (blocker.isBelow and " below" or " at")
  return { "busy", "=" .. call.digits(call.now()) .. " " .. where .. Ticket.line(blocker) }
end

-- For an owner who has a tombstone: the refusal that it keeps, or else that the ticket has ended.
function Reply.toLateCopy(tombstone)
  if tombstone == "revoked" then
    return Reply.REVOKED
  end
  local detail = tombstone:match("^busy(.*)")
  return detail and { "busy", detail } or Reply.ENDED
end

return Reply
