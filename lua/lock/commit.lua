-- Runs the holder's commands at most once, all or none, only under a live lease, and only if it finds what it expects.
-- The answers for other callers are among the commands. With `release` it also ends the lease.
--
-- Takes  caller, paths and reads, from include/params.lua
-- Keys   written      the commands' keys
--        backedUp     those that may need a copy, to undo the commit
--        backups      a scratch key for each of those
--        begun        under `once`: the request's record
-- Args   number       the commit's, which rises under one lease
--        expects      a list: what it expects of each of `reads` (commit/include/expectations.lua)
--        checks       how many of the lists are checks
--        unproven     how many of the first commands no check covers
--        release      flag: release the lease once the commands are applied
--        dropMinHold  flag: the release also ends the minimum hold
--        holdHint     how long this lease was held, for the waiter after the next (include/hints.lua)
--        tag          under `once`: what the request's owner ids start with
--        attempt      under `once`: the number of this try
--        description  under `once`: the request's (once/include/request.lua)
--        keep         under `once`: how long the record lasts after the lease
--        recordLasts  under `once`: the least that it lasts while the work runs
-- Lists  checks       as in commit/include/writes.lua
--        commands     each as its words
-- Reply  done         "=" alone; or "=", how many commands stay applied, the one that failed, and its error; or "=!"
--                     and the numbers of the expectations that are not met
--        lost         the caller has no live lease
--        unknown      a commit with this number or a higher one has run, and this one's receipt is gone

local call = require("store/call")
local Expectations = require("commit/expectations")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")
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
local unmet = reads and Expectations.unmet(reads, call.words("expects"))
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
if call.keys.begun and (not failure or failure.applied > 0) then
  local request = {
    progress = isDone and "answered" or "committed",
    attempt = call.number("attempt"),
    owner = caller.owner,
    description = call.args.description,
  }
  require("once/request").saveCommit(
    call.keys.begun,
    request,
    ticket,
    call.number("keep"),
    call.number("recordLasts")
  )
end

if not isDone then
  ticket.commits = number
  Queue.save(paths, ticket)
  return { "done", outcome }
end

-- Those who wait for this result need no grant, so whoever is behind them goes next.
if call.keys.begun then
  local repeats = require("once/waiters").find(paths, call.args.tag, math.huge)
  require("once/waiters").remove(paths, call.args.tag, repeats)
  for _, waiter in ipairs(repeats) do
    require("lock/hints").send(waiter.owner, "0")
  end
end
Queue.release(paths, caller, { dropMinHold = call.flag("dropMinHold"), holdHint = call.args.holdHint })
return { "done", outcome }
