-- For `lockstile doctor`: tries one thing that the other scripts take for granted.
--
-- Keys   scratch  a key and a spare one
-- Args   probe    the name of one below
--        input    its own argument
-- Reply  the probe's finding, with no status

local call = require("store/call")
local Record = require("lock/record")
local Ticket = require("lock/ticket")

local key, spare = unpack(call.keys.scratch)
local probes = {}

-- Ends the keys of the probes that are given no lifetime, should the doctor fail to clean up.
local LIFETIME = 60000

-- Reads the clock and then writes a key that expires by it. Finds the time in ms.
function probes.clock(lifetime)
  call.set(key, "probe", "PXAT", call.digits(call.now() + lifetime))
  return call.digits(call.now())
end

function probes.exists()
  return call.get(key) and "yes" or "no"
end

function probes.count(number)
  return call.digits(tonumber(number) + 1)
end

-- Finds the score as a script reads it back.
function probes.score(score)
  redis.call("DEL", key)
  redis.call("ZADD", key, string.format("%.2f", tonumber(score)), "probe")
  local found = redis.call("ZREVRANGEBYSCORE", key, "+inf", "0", "WITHSCORES")
  redis.call("DEL", key)
  return found[2] and string.format("%.2f", tonumber(found[2])) or "nothing"
end

-- Finds what redis.pcall makes of a command that fails.
function probes.failure()
  probes.clock(LIFETIME)
  local result = redis.pcall("INCR", key)
  if type(result) ~= "table" then
    return "a value of type " .. type(result)
  end
  return type(result.err) == "string" and "a table with err" or "a table without err"
end

-- The next three should end with a key that holds "probe" and still has its lifetime. They find what it holds.
function probes.setrange(lifetime)
  call.set(key, "pr?", "PX", lifetime)
  redis.call("SETRANGE", key, "2", "obe")
  return redis.call("GET", key)
end

function probes.rename(lifetime)
  call.set(spare, "probe", "PX", lifetime)
  call.set(key, "replaced", "PX", call.digits(2 * lifetime))
  redis.call("RENAME", spare, key)
  return redis.call("GET", key)
end

function probes.copy(lifetime)
  call.set(spare, "probe", "PX", lifetime)
  call.set(key, "replaced", "PX", call.digits(2 * lifetime))
  redis.call("COPY", spare, key, "REPLACE")
  return redis.call("GET", key)
end

-- Every second one is dead.
local function waiter(number)
  return {
    owner = string.format("probe%017.0f", number),
    token = call.microseconds() + number,
    capacity = 1,
    expiry = call.now() + (number % 2 == 0 and LIFETIME or -1),
    restsUntil = 0,
    commits = 0,
    label = '"doctor"',
  }
end

-- Runs the lock's own sweep over a queue of this length. Finds who is left.
function probes.sweep(length)
  call.delete(key)
  local last = waiter(tonumber(length))
  Record.save(Record.open(key), last, last.owner)
  -- Saving the others one by one would be billed as a command each.
  local lines = {}
  for number = 1, length - 1 do
    lines[number] = Ticket.line(waiter(number))
  end
  call.set(key, table.concat(lines) .. call.get(key), "PX", call.digits(LIFETIME))

  Record.sweep(Record.open(key))

  local live, dead = 0, 0
  for line in (redis.call("GET", key) or ""):gmatch("\nprobe[^\n]*") do
    local ticket = Ticket.parse(line, 1)
    if Ticket.ends(ticket) > call.now() then
      live = live + 1
    else
      dead = dead + 1
    end
  end
  return live .. " live, " .. dead .. " dead"
end

function probes.push(channel)
  redis.call("PUBLISH", channel, "probe")
end

return { "=" .. (probes[call.args.probe](call.args.input) or "") }
