-- Runs a commit's commands, all or none. The client's checks say what could make one of them fail after the first.
--
-- A check is a list: the number of its command; whether that is sure to fail if the check does not pass; the number of
-- the last command that relies on it; how many keys are written before that one; what it expects; and the command that
-- finds out.

local Checks = require("commit/checks")

local Writes = {}

-- Returns the failure that is sure to come, or nil and the check in doubt that reaches furthest, if any.
local function foresee(lists, checkCount, unproven, scratch)
  -- The unproven commands can be undone.
  for number = unproven + 1, #lists - checkCount do
    local command = lists[checkCount + number]
    if Checks.isForbidden(command) then
      local why = "NOPERM this user may not run " .. command[1]:upper() .. " with these arguments"
      return { number = number, error = why, applied = 0 }
    end
  end

  local doubt
  for index = 1, checkCount do
    local check = lists[index]
    local number, covers = tonumber(check[1]), tonumber(check[3])
    local passes, why = Checks.run(scratch, unpack(check, 5))
    if not passes and why and check[2] == "true" then
      return { number = number, error = why, applied = 0 }
    elseif not passes and (not doubt or covers > doubt.covers) then
      doubt = { number = number, covers = covers, copies = tonumber(check[4]) }
    end
  end
  return nil, doubt
end

-- `lists` has the checks and then the commands, of which no check covers the first `unproven`. backup.lua has the rest.
-- Returns nothing, or a failure: the `number` of the command, its `error`, and how many stay `applied`.
function Writes.run(lists, checkCount, unproven, keys, backups)
  local failure, doubt = foresee(lists, checkCount, unproven, backups[1])
  if failure then
    return failure
  end

  local existed, refusal
  if doubt then
    existed, refusal = require("commit/backup").make(keys, backups, doubt.copies)
    if refusal then
      return { number = doubt.number, error = refusal, applied = 0 }
    end
  end

  for number = 1, #lists - checkCount do
    local why = Checks.errorOf(redis.pcall(unpack(lists[checkCount + number])))
    if why and doubt and number <= doubt.covers then
      require("commit/backup").restore(keys, backups, existed)
      return { number = number, error = why, applied = 0 }
    elseif why then
      failure = { number = number, error = why, applied = number - 1 }
      break
    end
  end
  if doubt then
    require("commit/backup").drop(backups, existed)
  end
  return failure
end

return Writes
