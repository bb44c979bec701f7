-- Drops the stored result of `once`. A late copy leaves a newer result alone.
--
-- Keys   answer
-- Reply  done | lost, when there was none

local call = require("call")
local Note = require("note")

if not Note.read() then
  Note.leave(redis.call("DEL", call.key("answer")) == 1 and "done" or "lost")
end
return { Note.read() }
