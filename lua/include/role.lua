-- Until a batch caller has an answer, its answer key says what it is, so that a resend adds nothing. A follower may
-- become a leader, but never the reverse: a leader serves its own input, and nobody else may.
--
--   ^<number>                     it leads, and came after the entries up to this number
--   #<number> <lapsesAt> <bytes>  it follows, with this entry in the inbox

local call = require("call")
local Tombstone = require("tombstone")

local Role = {}

-- Returns nothing, or one of `leadsAfter`, `entry` and `answer` in a table.
function Role.read(key)
  local text = call.get(key)
  local mark = text and text:sub(1, 1)
  if mark == "^" then
    return { leadsAfter = tonumber(text:sub(2)) }
  elseif mark == "#" then
    local number, lapsesAt, bytes = text:match("^#(%d+) (%d+) (%d+)")
    return { entry = { number = tonumber(number), lapsesAt = tonumber(lapsesAt), bytes = tonumber(bytes) } }
  end
  return text and { answer = text }
end

function Role.lead(key, after)
  call.set(key, "^" .. call.digits(after), "PX", call.digits(Tombstone.LASTS))
end

function Role.follow(key, entry)
  local text = string.format("#%.0f %.0f %.0f", entry.number, entry.lapsesAt, entry.bytes)
  call.set(key, text, "PX", call.digits(Tombstone.LASTS))
end

return Role
