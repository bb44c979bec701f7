-- Compares what a commit expects with what is stored. src/core/commit/expectations.ts writes what this reads.
--
--   =<text>  the place holds this
--   ~<text>  it holds this, or is missing
--   -        it is missing
--   p        the key has no expiry

local call = require("store/call")
local Values = require("commit/values")

local Expectations = {}

local MOST_FOUND_BYTES = 1000000

local function isMet(expected, found, key)
  local kind = expected:sub(1, 1)
  if kind == "p" then
    return not found or redis.call("PTTL", key) < 0
  elseif not found then
    return kind ~= "="
  end
  return kind ~= "-" and found == expected:sub(2)
end

-- Returns the numbers of those that are not met, each before a space, if there are any. Then also what was found, unless
-- that is too large for a reply, so that work can run again without another request.
function Expectations.unmet(places, expectations)
  local numbers, found, bytes = {}, Values.fetch(places), 0
  for index, value in ipairs(found) do
    numbers[#numbers + 1] = not isMet(expectations[index], value, places.keys[index]) and index .. " " or nil
    bytes = bytes + (type(value) == "string" and #value or 0)
  end
  return numbers[1] and call.join(numbers), bytes <= MOST_FOUND_BYTES and found or {}
end

return Expectations
