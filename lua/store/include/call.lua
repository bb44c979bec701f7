-- One call of a script: its keys and arguments by name, the strings that it has read, and the clock.
-- src/core/store/wire.ts writes what this reads.
--
-- ARGV has: how many keys to preload; how many names the keys have; each of those in the order of KEYS, followed by
-- the size of its group or by "one" for a single key; then each argument's name and value.
--
-- Every script takes these. Times are in ms, a flag is "true" or absent, and text in a reply follows a "=", which
-- keeps a client from parsing it as JSON.
--
-- Args   isShortOfMemory  flag: the server has refused this call once for lack of memory
--        lists            where a header has Lists: each list's length, and then its words
--        separator        follows each of those, and each word of an argument that is a list, and is in none
--        nonce            not read: it keeps a cache from answering in the store's place

local call = {}

-- Lua copies a table each time that it doubles, but makes room at once for as many fields as a constructor names.
local function emptyWithRoom()
  return { a = nil, b = nil, c = nil, d = nil, e = nil, f = nil, g = nil, h = nil, i = nil }
end

call.keys = emptyWithRoom()
call.args = emptyWithRoom()

-- Upstash's Lua stack holds 5,120 values, and passing words on copies them.
local MOST_WORDS = 2000

local words = ARGV
local keysSeen, argsFrom = 0, 3 + 2 * words[2]
for at = 3, argsFrom - 1, 2 do
  local name, size = words[at], words[at + 1]
  if size == "one" or size == "1" then
    keysSeen = keysSeen + 1
    call.keys[name] = size == "1" and { KEYS[keysSeen] } or KEYS[keysSeen]
  else
    local group = {}
    for index = 1, tonumber(size) do
      group[index] = KEYS[keysSeen + index]
    end
    keysSeen = keysSeen + #group
    call.keys[name] = group
  end
end

for at = argsFrom, #words, 2 do
  call.args[words[at]] = words[at + 1]
end

call.isShortOfMemory = call.args.isShortOfMemory ~= nil

function call.number(name)
  return tonumber(call.args[name])
end

function call.flag(name)
  return call.args[name] == "true"
end

-- The words of a text, each of which ends in the separator. On gopher-lua a pattern takes many times as long.
function call.split(text, separator)
  local from, list = 1, {}
  for index = 1, #text + 1 do
    local stop = text:find(separator, from, true)
    if not stop then
      return list
    end
    list[index] = text:sub(from, stop - 1)
    from = stop + #separator
  end
  error("a list does not end")
end

-- The words of an argument that is a list, or nothing if it was not sent.
function call.words(name)
  return call.args[name] and call.split(call.args[name], call.args.separator)
end

function call.lists()
  local all, lists, missing = call.words("lists") or {}, {}, 0
  local list
  for _, word in ipairs(all) do
    if missing == 0 then
      list = {}
      lists[#lists + 1] = list
      missing = tonumber(word)
    else
      list[#list + 1] = word
      missing = missing - 1
    end
  end
  return lists
end

local lastNumber, lastDigits

-- Lua would print a large number with an exponent. Formatting is slow, and a script mostly prints 0, 1 or a repeat.
function call.digits(number)
  if number == 0 or number == 1 then
    return number == 0 and "0" or "1"
  elseif number ~= lastNumber then
    lastDigits = string.format("%.0f", number)
    lastNumber = number
  end
  return lastDigits
end

-- Calls `send` with the words, in as few parts as fit on the stack.
function call.inParts(words, send)
  for from = 1, #words, MOST_WORDS do
    send(unpack(words, from, math.min(#words, from + MOST_WORDS - 1)))
  end
end

-- On gopher-lua, table.concat puts all that it joins on the stack.
function call.join(texts)
  local parts = {}
  for from = 1, #texts, MOST_WORDS do
    parts[#parts + 1] = table.concat(texts, "", from, math.min(#texts, from + MOST_WORDS - 1))
  end
  return table.concat(parts)
end

-- By key: its string, or false where it has none.
local stored = emptyWithRoom()

local function fetch(keys, count)
  for from = 1, count, MOST_WORDS do
    local values = redis.call("MGET", unpack(keys, from, math.min(count, from + MOST_WORDS - 1)))
    for index = 1, #values do
      stored[keys[from + index - 1]] = values[index]
    end
  end
end

-- Upstash bills each command, so one MGET fetches all of these that are not known yet.
function call.load(keys)
  local unknown = {}
  for _, key in ipairs(keys) do
    unknown[#unknown + 1] = stored[key] == nil and key or nil
  end
  fetch(unknown, #unknown)
end

function call.get(key)
  if stored[key] == nil then
    call.load({ key })
  end
  return stored[key] or nil
end

-- A server that is short of memory refuses only a script's first write, and never a DEL. So a DEL lets this one pass.
function call.set(key, value, ...)
  if call.isShortOfMemory then
    redis.call("DEL", key)
  end
  stored[key] = value
  redis.call("SET", key, value, ...)
end

function call.delete(key)
  stored[key] = false
  redis.call("DEL", key)
end

local microseconds

-- The clock is read on first use, since that is billed too, and then stands still.
function call.microseconds()
  if not microseconds then
    local time = redis.call("TIME")
    microseconds = tonumber(time[1]) * 1000000 + tonumber(time[2])
  end
  return microseconds
end

function call.now()
  return math.floor((microseconds or call.microseconds()) / 1000)
end

-- The client puts first the keys that the script is likely to read.
fetch(KEYS, tonumber(words[1]))

return call
