-- Runs a commit's commands, all or none. The client's plan says what could make one of them fail after the first.
--
-- Keys   backedUp, the keys to restore then; backups, a scratch key for each
-- Args   checks, how many of the lists are checks; unproven, where no check can rule a failure out
-- Lists  each check as what it expects and the command that finds out; then each command

local call = require("call")

local Writes = {}

-- Short enough that no commit can add its way to an overflow.
local NUMBERS = {
  integer = { pattern = "^%-?[1-9]%d*$", longest = 18 },
  float = { pattern = "^%-?%d+%.?%d*$", longest = 64 },
}

local function errorOf(result)
  return type(result) == "table" and result.err or nil
end

local function passes(check)
  local expected, found = check[1], redis.pcall(unpack(check, 2))
  local number = NUMBERS[expected]
  if errorOf(found) then
    return false
  elseif number then
    return not found or found == "0" or #found <= number.longest and found:find(number.pattern) ~= nil
  end
  local kind = type(found) == "table" and found.ok or found
  return kind == "none" or kind == expected
end

local function allPass(checks, count)
  for index = 1, count do
    if not passes(checks[index]) then
      return false
    end
  end
  return true
end

local function dropBackups()
  call.inParts(call.keys.backups, function(...)
    redis.call("UNLINK", ...)
  end)
end

-- A copy keeps any type and its expiry, but takes as long as the key is large. Returns which keys existed.
local function backUp()
  local existed = {}
  for index, key in ipairs(call.keys.backedUp) do
    local result = redis.pcall("COPY", key, call.keys.backups[index], "REPLACE")
    if errorOf(result) then
      dropBackups()
      return nil, errorOf(result)
    end
    existed[index] = result == 1
  end
  return existed
end

local function restore(existed)
  for index, key in ipairs(call.keys.backedUp) do
    if existed[index] then
      redis.call("RENAME", call.keys.backups[index], key)
    else
      redis.call("DEL", key)
    end
  end
end

-- Returns nothing, or a failure: the `number` of the command, its `error`, and how many stay `applied`.
function Writes.run()
  local lists, checkCount = call.lists(), call.number("checks")

  local existed, backupError
  if call.flag("unproven") or not allPass(lists, checkCount) then
    existed, backupError = backUp()
    if backupError then
      return { number = 1, error = backupError, applied = 0 }
    end
  end

  for number = 1, #lists - checkCount do
    local failure = errorOf(redis.pcall(unpack(lists[checkCount + number])))
    if failure and existed then
      restore(existed)
    end
    if failure then
      return { number = number, error = failure, applied = existed and 0 or number - 1 }
    end
  end
  if existed then
    dropBackups()
  end
end

return Writes
