-- Finds out, before a commit writes anything, whether one of its commands will fail.

local Checks = {}

local WRONG_TYPE = "WRONGTYPE Operation against a key holding the wrong kind of value"
-- Short enough that no commit can add its way to an overflow.
local LONGEST_INTEGER, LONGEST_FLOAT = 18, 64

function Checks.errorOf(result)
  return type(result) == "table" and result.err or nil
end

function Checks.typeName(result)
  return type(result) == "table" and result.ok or result
end

-- Redis 7 can tell, of the commands that it knows. Elsewhere a missing permission shows only when the command runs.
function Checks.isForbidden(words)
  if not redis.acl_check_cmd then
    return false
  end
  local isKnown, isAllowed = pcall(redis.acl_check_cmd, unpack(words))
  return isKnown and not isAllowed
end

-- Each returns whether the command will succeed. If not, also the error that it will fail with, where that is known.
local TESTS = {
  integer = function(found)
    if not found or found == "0" or found:find("^%-?[1-9]%d*$") then
      return not found or #found <= LONGEST_INTEGER
    end
    return false, "ERR value is not an integer or out of range"
  end,
  float = function(found)
    if found and not found:find("%d") then
      return false, "ERR value is not a valid float"
    end
    return not found or #found <= LONGEST_FLOAT and found:find("^%-?%d+%.?%d*$") ~= nil
  end,
  hyperloglog = function()
    return true
  end,
  key = function(found)
    return found == 1, "ERR no such key"
  end,
  item = function(found)
    return type(found) == "string", "ERR no such key, or index out of range"
  end,
}

local function knowsExpireFlags(scratch)
  return redis.acl_check_cmd ~= nil
    or scratch and not Checks.errorOf(redis.pcall("EXPIRE", scratch, "1", "NX"))
end

local function knowsCommand(scratch, name, ...)
  if not scratch then
    return false
  end
  local refusal = Checks.errorOf(redis.pcall(name, scratch, ...))
  return not refusal, refusal and refusal:lower():find("unknown", 1, true) and refusal
end

-- Runs the command in `...`, and returns as a test does. `expected` names a test, a type, "command", "expireFlags" or
-- "nothing", which never passes. `scratch` is a key that does not exist, if the commit has one.
function Checks.run(scratch, expected, ...)
  if expected == "command" then
    return knowsCommand(scratch, ...)
  elseif expected == "nothing" or expected == "expireFlags" then
    return expected == "expireFlags" and knowsExpireFlags(scratch)
  end
  local found = redis.pcall(...)
  local refusal = Checks.errorOf(found)
  if refusal then
    -- Any other, such as a permission that only the check lacks, says nothing of the command.
    return false, refusal:find("WRONGTYPE", 1, true) and refusal
  elseif TESTS[expected] then
    return TESTS[expected](found)
  end
  local name = Checks.typeName(found)
  return name == "none" or name == expected, WRONG_TYPE
end

return Checks
