-- Reads from the primary, with the time by which to judge what it finds. Changes nothing.
--
-- Keys   strings  the keys to read
--        below    a path's set of descendants, or none
-- Args   most     how many descendants to return
-- Reply  done     the time, each string, and then each live descendant and its score

local call = require("store/call")

local reply = { "done", call.digits(call.now()) }
for _, key in ipairs(call.keys.strings) do
  reply[#reply + 1] = "=" .. (call.get(key) or "")
end

if call.keys.below then
  local after = call.digits(call.now() + 1)
  local found =
    redis.call("ZREVRANGEBYSCORE", call.keys.below, "+inf", after, "WITHSCORES", "LIMIT", "0", call.args.most)
  for _, word in ipairs(found) do
    reply[#reply + 1] = "=" .. word
  end
end
return reply
