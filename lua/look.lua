-- Reads from the primary, with the time by which to judge what it finds. Changes nothing.
--
-- Keys   strings; below, a path's set of descendants, or none
-- Args   most, for the descendants
-- Reply  done, the time, each string after "=", then each live descendant after "=" and its score after "="

local call = require("call")

local reply = { "done", call.digits(call.now()) }
for _, key in ipairs(call.keys.strings) do
  reply[#reply + 1] = "=" .. (call.get(key) or "")
end

if call.key("below") then
  local after = call.digits(call.now() + 1)
  local found = redis.call(
    "ZREVRANGEBYSCORE",
    call.key("below"),
    "+inf",
    after,
    "WITHSCORES",
    "LIMIT",
    "0",
    call.args.most
  )
  for _, word in ipairs(found) do
    reply[#reply + 1] = "=" .. word
  end
end
return reply
