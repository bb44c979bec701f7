-- Reads the user's own values. `places` has their `keys` and, where any is in a hash, their `fields`: for each key "="
-- and the field, or "" for a string.

local call = require("store/call")

local Values = {}

-- What a field holds whose key is no hash.
Values.NO_HASH = true

local REPLACEMENT_CHARACTER = "\239\191\189"

local function isField(places, index)
  return places.fields ~= nil and places.fields[index] ~= ""
end

-- One HMGET for each hash.
local function addFields(found, places)
  local hashes, byKey = {}, {}
  for index, key in ipairs(places.keys) do
    if isField(places, index) then
      if not byKey[key] then
        byKey[key] = { key = key, names = {}, indexes = {} }
        hashes[#hashes + 1] = byKey[key]
      end
      table.insert(byKey[key].names, places.fields[index]:sub(2))
      table.insert(byKey[key].indexes, index)
    end
  end
  for _, hash in ipairs(hashes) do
    local done = 0
    call.inParts(hash.names, function(...)
      local values, count = redis.pcall("HMGET", hash.key, ...), #{ ... }
      if values.err and not values.err:find("WRONGTYPE", 1, true) then
        error(values.err)
      end
      for at = 1, count do
        found[hash.indexes[done + at]] = values.err and Values.NO_HASH or values[at]
      end
      done = done + count
    end)
  end
end

-- For each place: its text, false if it has none, or NO_HASH.
function Values.fetch(places)
  local found = {}
  call.load(places.keys)
  for index, key in ipairs(places.keys) do
    found[index] = call.get(key) or false
  end
  if places.fields then
    addFields(found, places)
  end
  return found
end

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
local function findOtherTypes(places, found)
  local withoutString, existing, otherTypes = {}, 0, {}
  for index, value in ipairs(found) do
    withoutString[#withoutString + 1] = not value and not isField(places, index) and places.keys[index] or nil
  end
  call.inParts(withoutString, function(...)
    existing = existing + redis.call("EXISTS", ...)
  end)
  for _, key in ipairs(existing > 0 and withoutString or {}) do
    otherTypes[key] = redis.call("EXISTS", key) == 1
  end
  return otherTypes
end

-- Adds what was `found`, of the first places: "-" for one that is missing, "!" for a key that is no string, "?" for a
-- field whose key is no hash, or "=", a count, a space and the value.
function Values.addTo(reply, places, found)
  local otherTypes = findOtherTypes(places, found)
  for index, value in ipairs(found) do
    reply[#reply + 1] = value == Values.NO_HASH and "?"
      or value and "=" .. countReplacements(value) .. " " .. value
      or otherTypes[places.keys[index]] and not isField(places, index) and "!"
      or "-"
  end
  return reply
end

return Values
