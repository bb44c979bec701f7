-- What a batch caller's answer key holds. Until the answer comes it is the caller's role, so that a resend adds nothing.
-- A follower may become a leader, but never the reverse: a leader serves its own input, and nobody else may.
--
--   #<number> <lapsesAt> <bytes>  it follows, with this entry in the inbox
--   ^<number>                     it leads, and came after the entries up to this number

local call = require("store/call")
local Inbox = require("batch/inbox")
local Tombstone = require("lock/tombstone")

local Follower = {}

-- Once it is collected, a longer result stays only while its caller may ask again, or a busy batch would fill the store.
local LARGE_ANSWER, COLLECTED_LASTS = 512, 15000
-- The text of the tombstone of a caller who has collected such a result.
local SERVED = "served"

-- Returns the reply to a caller who has been served. Otherwise nil and its role, if it has one: `entry` or `leadsAfter`.
function Follower.look(answerKey, caller, waitLeft)
  local text = call.get(answerKey)
  local mark = text and text:sub(1, 1)
  if mark == "#" then
    local number, lapsesAt, bytes = unpack(call.split(text:sub(2) .. " ", " "))
    return nil,
      { entry = { number = tonumber(number), lapsesAt = tonumber(lapsesAt), bytes = tonumber(bytes) } }
  elseif mark == "^" then
    return nil, { leadsAfter = tonumber(text:sub(2)) }
  elseif not text then
    return call.get(caller.tombstoneKey) == SERVED and { "missing" } or nil
  end
  if #text > LARGE_ANSWER and (mark == "=" or mark == "r") and not call.get(caller.tombstoneKey) then
    Tombstone.write(caller, SERVED)
    redis.call("PEXPIRE", answerKey, call.digits(math.min(waitLeft + COLLECTED_LASTS, Tombstone.LASTS)))
  end
  return { "answered", "=" .. text }
end

function Follower.becomeLeader(answerKey, after)
  call.set(answerKey, "^" .. call.digits(after), "PX", call.digits(Tombstone.LASTS))
end

-- For an entry that waits, and that `isNew` or has its role stored. Returns the reply.
function Follower.wait(answerKey, inbox, entry, limits, isNew)
  if isNew or Inbox.renew(inbox, entry, limits) then
    local role = string.format("#%.0f %.0f %.0f", entry.number, entry.lapsesAt, entry.bytes)
    call.set(answerKey, role, "PX", call.digits(Tombstone.LASTS))
  end
  return { "queued", call.digits(Inbox.placeOf(inbox, entry.number)), "0", call.digits(entry.number) }
end

return Follower
