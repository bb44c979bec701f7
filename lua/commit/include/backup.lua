-- Copies keys for a commit that may have to be undone. A copy keeps any type and its expiry.
--
-- `keys` are those that may need a copy, and `backups` has a scratch key for each.

local call = require("store/call")
local Checks = require("commit/checks")

local Backup = {}

-- The store serves nobody else during a copy, which takes about a microsecond for each item.
local MOST_ITEMS = 20000
local BYTES_PER_ITEM = 500
local LENGTH_COMMANDS =
  { string = "STRLEN", list = "LLEN", hash = "HLEN", set = "SCARD", zset = "ZCARD", stream = "XLEN" }

-- Returns how many items the key has, or nothing if it is missing. A module's type, such as JSON, counts as one.
local function measure(key)
  local found = redis.pcall("TYPE", key)
  local name = Checks.typeName(found)
  if name == "none" then
    return nil
  end
  local length = LENGTH_COMMANDS[name] and redis.pcall(LENGTH_COMMANDS[name], key) or 1
  local refusal = Checks.errorOf(found) or Checks.errorOf(length)
  if refusal then
    return nil, refusal
  end
  return name == "string" and length / BYTES_PER_ITEM or length
end

local function mayUndo(key, backup)
  return not (
    Checks.isForbidden({ "RENAME", backup, key })
    or Checks.isForbidden({ "DEL", key })
    or Checks.isForbidden({ "UNLINK", backup })
  )
end

-- Returns whether each of the first keys exists, or nil and why they cannot be copied.
local function survey(keys, backups, count)
  local existed, total, largest = {}, 0, { items = 0 }
  for index = 1, count do
    local key = keys[index]
    local items, refusal = measure(key)
    if refusal or not mayUndo(key, backups[index]) then
      return nil, refusal or "NOPERM this user may not run RENAME, DEL or UNLINK, which would undo the commit"
    end
    existed[index] = items ~= nil
    total = total + (items or 0)
    if items and items > largest.items then
      largest = { items = items, index = index }
    end
  end
  if total > MOST_ITEMS then
    return nil, "TOOLARGE " .. largest.index .. " " .. MOST_ITEMS
  end
  return existed
end

function Backup.drop(backups, existed)
  local copies = {}
  for index, exists in ipairs(existed) do
    copies[#copies + 1] = exists and backups[index] or nil
  end
  call.inParts(copies, function(...)
    redis.call("UNLINK", ...)
  end)
end

-- Copies the first `count` keys. Returns which of them existed, or nil and an error.
function Backup.make(keys, backups, count)
  local existed, refusal = survey(keys, backups, count)
  for index, exists in ipairs(existed or {}) do
    local key, backup = keys[index], backups[index]
    local failure = exists and Checks.errorOf(redis.pcall("COPY", key, backup, "REPLACE"))
    if failure then
      Backup.drop(backups, existed)
      return nil, failure
    end
  end
  return existed, refusal
end

function Backup.restore(keys, backups, existed)
  for index, exists in ipairs(existed) do
    if exists then
      redis.call("RENAME", backups[index], keys[index])
    else
      redis.call("DEL", keys[index])
    end
  end
end

return Backup
