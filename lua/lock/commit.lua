-- Runs the holder's commands at most once, all or none, only under a live lease, and only if it finds what it expects.
-- The answers for other callers are among the commands. With `release` it also ends the lease.
--
-- Takes  caller, paths and reads, from include/params.lua
-- Keys   written      the commands' keys
--        backedUp     those that may need a copy, to undo the commit
--        backups      a scratch key for each of those
-- Args   number       the commit's, which rises under one lease
--        expects      a list: what it expects of each of `reads` (commit/include/expectations.lua)
--        checks       how many of the lists are checks
--        unproven     how many of the first commands no check covers
--        release      flag: release the lease once the commands are applied
--        dropMinHold  flag: the release also ends the minimum hold
--        holdHint     how long this lease was held, for the waiter after the next (include/hints.lua)
-- Lists  checks       as in commit/include/writes.lua
--        commands     each as its words
-- Reply  done         "=" alone; or "=", how many commands stay applied, the one that failed, and its error; or "=!"
--                     and the numbers of the expectations that are not met, and perhaps the value of each of `reads`
--        lost         the caller has no live lease
--        unknown      a commit with this number or a higher one has run, and this one's receipt is gone

local call = require("store/call")
local Expectations = require("commit/expectations")
local Hook = require("lock/hook")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")
local Values = require("commit/values")
local Writes = require("commit/writes")

local paths, caller, number = Params.paths(), Params.caller(), call.number("number")

-- The receipt comes first: a resend must get the first answer even though the lease is over.
local receiptNumber, firstOutcome = (call.get(caller.receiptKey) or ""):match("^(%d+)(.*)")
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

local reads = Params.reads()
local unmet, found
if reads then
  unmet, found = Expectations.unmet(reads, call.words("expects"))
end
local failure = unmet and { applied = 0 }
  or Writes.run(
    call.lists(),
    call.number("checks"),
    call.number("unproven"),
    call.keys.backedUp,
    call.keys.backups
  )
local outcome = unmet and "=!" .. unmet
  or failure and "=" .. failure.applied .. " " .. failure.number .. " " .. failure.error
  or "="
call.set(caller.receiptKey, call.args.number .. outcome, "PX", caller.tombstoneLasts)

local isDone = call.flag("release") and not failure
if not failure or failure.applied > 0 then
  Hook.afterCommit(paths, ticket, isDone)
end
if isDone then
  Queue.release(paths, caller, { dropMinHold = call.flag("dropMinHold"), holdHint = call.args.holdHint })
else
  ticket.commits = number
  Queue.save(paths, ticket)
end
return unmet and Values.addTo({ "done", outcome }, reads, found) or { "done", outcome }
