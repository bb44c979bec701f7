-- A holder can store a waiter's answer. The waiter then leaves the queue with it, without a turn of its own.
--
-- Keys  answer, for a caller who can take one

local call = require("call")
local Note = require("note")
local Queue = require("queue")
local Ticket = require("ticket")

local Answer = {}

-- Returns the reply that hands the answer over, if there is one. An answer that is the caller's own refuses its
-- late copies by itself. One that `isShared` may be dropped at any time, so the caller leaves a note.
function Answer.collect(paths, caller, how)
  local answer = call.key("answer") and call.get(call.key("answer"))
  if answer and how.isShared and not Note.read() then
    Queue.remove(paths, caller, { leaveNote = true, wokenKind = Ticket.kind(caller) })
  end
  return answer and { "answered", "=" .. answer }
end

return Answer
