-- One call of a script: its keys and arguments by name, the strings that it has read, and the clock.
--
-- ARGV  the names and sizes of the groups in KEYS, as "counter:1 records:2"; how many named arguments follow;
--       each of those as its name and its value; then lists of words, each after its length

local call = { keys = {}, args = {} }

-- Upstash's Lua stack holds 5,120 values, and passing words on copies them.
local MOST_WORDS = 2000

local keysSeen = 0
for name, size in ARGV[1]:gmatch("(%a+):(%d+)") do
  local group = size == "0" and {} or { KEYS[keysSeen + 1] }
  for index = 2, tonumber(size) do
    group[index] = KEYS[keysSeen + index]
  end
  call.keys[name] = group
  keysSeen = keysSeen + size
end

local listsFrom = 3 + 2 * tonumber(ARGV[2])
for at = 3, listsFrom - 1, 2 do
  call.args[ARGV[at]] = ARGV[at + 1]
end

function call.key(name)
  return call.keys[name] and call.keys[name][1]
end

function call.number(name)
  return tonumber(call.args[name])
end

function call.flag(name)
  return call.args[name] == "true"
end

function call.lists()
  local lists, at = {}, listsFrom
  for index = 1, #ARGV do
    if not ARGV[at] then
      return lists
    end
    local last = at + tonumber(ARGV[at])
    lists[index] = { unpack(ARGV, at + 1, last) }
    at = last + 1
  end
  error("the lists of a call do not end")
end

-- Lua would print a large number with an exponent.
function call.digits(number)
  return string.format("%.0f", number)
end

-- Calls `send` with the words, in as few parts as fit on the stack.
function call.inParts(words, send)
  for from = 1, #words, MOST_WORDS do
    send(unpack(words, from, math.min(#words, from + MOST_WORDS - 1)))
  end
end

-- By key: its string, or false where it has none.
local stored = {}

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

function call.set(key, value, ...)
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
  return math.floor(call.microseconds() / 1000)
end

-- The client puts first the keys that the script is likely to read.
fetch(KEYS, call.number("preload"))

return call
