-- The replies that several scripts give. Text follows a "=", which keeps a client from parsing it as JSON.
--
-- Keys  reads, where a grant is to bring values

local call = require("call")
local Note = require("note")
local Ticket = require("ticket")

local Reply = {}

Reply.DONE = { "done" }
Reply.LOST = { "lost" }
Reply.ENDED = { "ended" }

local BUSY_NOTE = "busy"
Reply.REVOKED_NOTE = "revoked"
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
function Reply.withValues(reply, someKeys)
  local keys = someKeys or call.keys.reads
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

function Reply.held(ticket)
  local digits = call.digits
  return Reply.withValues({ "held", digits(ticket.token), digits(ticket.capacity), digits(ticket.commits) })
end

-- `askBy` is when the way may be clear without any hint.
function Reply.queued(ahead, askBy)
  return { "queued", call.digits(ahead), call.digits(askBy - call.now()) }
end

-- Is final, so the note keeps it for a resend. It tells the time, where the blocker stands, and the blocker's line.
function Reply.busy(blocker)
  local detail = "="
  if blocker then
    local where = (blocker.path and blocker.path.index or 1) .. (blocker.isBelow and " below" or " at")
    detail = "=" .. call.digits(call.now()) .. " " .. where .. Ticket.line(blocker)
  end
  Note.leave(BUSY_NOTE .. detail)
  return { "busy", detail }
end

-- For an owner who has left a note, and so is past asking.
function Reply.toLateCopy()
  local note = Note.read()
  if note == Reply.REVOKED_NOTE then
    return { "revoked" }
  end
  return note:sub(1, #BUSY_NOTE) == BUSY_NOTE and { "busy", note:sub(#BUSY_NOTE + 1) } or Reply.ENDED
end

return Reply
