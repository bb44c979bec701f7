-- Remembers for a while which of some ids are done.
--
-- Keys   marks  a sorted set of the ids, by the time at which each is forgotten
-- Args   keep   how long to remember the ids, or none to look them up
-- Lists  ids    as many in each list as one command takes
-- Reply  done   after a look-up, a digit for each id: 1 if it is there

local call = require("call")

local key, keep, found = call.keys.marks, call.number("keep"), {}

local function add(ids)
  local words = {}
  for index, id in ipairs(ids) do
    words[2 * index - 1] = call.digits(call.now() + keep)
    words[2 * index] = id
  end
  redis.call("ZADD", key, unpack(words))
end

local function lookUp(ids)
  local scores = redis.call("ZMSCORE", key, unpack(ids))
  for index = 1, #ids do
    found[#found + 1] = tonumber(scores[index] or 0) > call.now() and "1" or "0"
  end
end

for _, ids in ipairs(call.lists()) do
  if keep then
    add(ids)
  else
    lookUp(ids)
  end
end
if keep then
  redis.call("ZREMRANGEBYSCORE", key, "-inf", call.digits(call.now()))
  -- Earlier ids may be kept for longer.
  if redis.call("PTTL", key) < keep then
    redis.call("PEXPIRE", key, call.args.keep)
  end
end
return { "done", "=" .. call.join(found) }
