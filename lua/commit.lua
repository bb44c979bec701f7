-- Runs the holder's commands at most once, all or none, and only under a live lease.
--
-- Args   number; release: "always", "ifApplied" or "never"; dropMinHold; wake, a kind of waiter to wake
-- Reply  done, outcome | lost | unknown
--        The outcome is "=" alone, or "=", how many commands stay applied, the one that failed, and its error.

local call = require("call")
local Queue = require("queue")
local Reply = require("reply")
local Tree = require("tree")
local Writes = require("writes")

local paths, caller, number = Tree.open(), Queue.caller(), call.number("number")

-- The receipt comes first: a resend must get the first answer even though the lease is over.
local receiptNumber, firstOutcome = (call.get(call.key("receipt")) or ""):match("^(%d+)(.*)")
if tonumber(receiptNumber or 0) == number then
  return { "done", firstOutcome }
end

local ticket = Queue.findLease(paths, caller)
if not ticket then
  return Reply.LOST
end
-- The ticket remembers the number for as long as the lease lasts, which a receipt does not.
if number <= ticket.commits then
  return { "unknown" }
end

local failure = Writes.run()
local outcome = failure and "=" .. failure.applied .. " " .. failure.number .. " " .. failure.error or "="
call.set(call.key("receipt"), call.args.number .. outcome, "PX", call.args.keepNote)

if call.args.release == "always" or call.args.release == "ifApplied" and not failure then
  Queue.release(paths, caller, { dropMinHold = call.flag("dropMinHold"), wokenKind = call.args.wake })
  if call.args.wake then
    require("hints").wakeKind(paths, call.args.wake)
  end
else
  ticket.commits = number
  Queue.save(paths, ticket)
end
return { "done", outcome }
