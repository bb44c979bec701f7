-- The replies that several scripts give. src/core/store/replies.ts reads them.

local call = require("call")
local Ticket = require("ticket")

local Reply = {}

Reply.DONE = { "done" }
Reply.LOST = { "lost" }
Reply.ENDED = { "ended" }
Reply.REVOKED = { "revoked" }

local REPLACEMENT_CHARACTER = "\239\191\189"

-- A client decodes bytes that are not UTF-8 to this character. It can tell so by finding more than are stored.
local function countReplacements(value)
  local count, from = 0, 1
  for _ = 0, #value do
    local at = value:find(REPLACEMENT_CHARACTER, from, true)
    if not at then
      return count
    end
    count = count + 1
    from = at + 1
  end
  error("a search of a value does not advance")
end

-- MGET does not tell a key of another type from one that is missing.
local function findOtherTypes(keys)
  local withoutString, found, otherTypes = {}, 0, {}
  for _, key in ipairs(keys) do
    withoutString[#withoutString + 1] = not call.get(key) and key or nil
  end
  call.inParts(withoutString, function(...)
    found = found + redis.call("EXISTS", ...)
  end)
  for _, key in ipairs(found > 0 and withoutString or {}) do
    otherTypes[key] = redis.call("EXISTS", key) == 1
  end
  return otherTypes
end

-- Adds each key to read: "-" when it is missing, "!" when it is no string, or "=", a count, a space and its value.
function Reply.withValues(reply, keys)
  if not keys or #keys == 0 then
    return reply
  end
  call.load(keys)
  local otherTypes = findOtherTypes(keys)
  for _, key in ipairs(keys) do
    local value = call.get(key)
    reply[#reply + 1] = value and "=" .. countReplacements(value) .. " " .. value
      or otherTypes[key] and "!"
      or "-"
  end
  return reply
end

-- A grant: the token, the capacity, the number that commits start above, and the value of each key in `reads`.
function Reply.held(ticket, reads)
  local digits = call.digits
  return Reply.withValues(
    { "held", digits(ticket.token), digits(ticket.capacity), digits(ticket.commits) },
    reads
  )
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
