-- Drops the result of `once`, and the record that its request has begun. A late copy leaves newer ones alone.
--
-- Keys   result; begun
-- Reply  done | lost, when there was neither

local call = require("call")
local Note = require("note")

if not Note.read() then
  Note.leave(redis.call("DEL", call.key("result"), call.key("begun")) > 0 and "done" or "lost")
end
return { Note.read() }
