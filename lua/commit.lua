-- Runs the holder's commands at most once, all or none, and only under a live lease. All work that ends well ends
-- here: the answers for other callers are among the commands, and the lease is released once they are applied.
--
-- Keys   begun, under `once`; and those of the writes
-- Args   number; release; dropMinHold; hold, for the hints;
--        under `once`: tag, attempt, description, keep and recordLasts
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

local isDone = call.flag("release") and not failure
if call.key("begun") and (not failure or failure.applied > 0) then
  require("request").noteCommit(call.key("begun"), {
    progress = isDone and "answered" or "committed",
    attempt = call.number("attempt"),
    owner = caller.owner,
    description = call.args.description,
  }, isDone and call.args.keep or call.args.recordLasts)
end

if not isDone then
  ticket.commits = number
  Queue.save(paths, ticket)
  return { "done", outcome }
end

-- Those who wait for this result need no turn, so whoever is behind them goes next.
if call.key("begun") then
  local Waiters = require("waiters")
  local repeats = Waiters.find(paths, call.args.tag, math.huge)
  Waiters.remove(paths, call.args.tag, repeats)
  for _, waiter in ipairs(repeats) do
    require("hints").send(waiter.owner, "0")
  end
end
Queue.release(paths, caller, { dropMinHold = call.flag("dropMinHold"), hold = call.args.hold })
return { "done", outcome }
