-- What a caller has from its earlier asks, and how it gives that up. An uncontended lock needs none of it.

local call = require("store/call")
local Queue = require("lock/queue")
local Reply = require("lock/reply")
local Tombstone = require("lock/tombstone")

local Standing = {}

-- Returns as `Ask.run` does where earlier asks decide the outcome. Otherwise nil, and the caller's ticket if it waits.
function Standing.recall(paths, caller, ttl)
  local tombstone = Tombstone.read(caller)
  if tombstone then
    return "late", nil, Reply.toLateCopy(tombstone)
  end

  local ticket = Queue.findLive(paths, caller)
  if ticket and ticket.held then
    -- A resend, after a lost reply or for a replica's confirmation. The client counts its lease from this ask.
    Queue.extend(paths, ticket, ttl)
    return "grantedBefore", ticket
  end
  if not ticket then
    -- A late copy of an ask that was granted must not cut its own minimum hold short.
    local old = Queue.findOn(paths[1], caller)
    if old and old.restsUntil > call.now() then
      return "late", nil, Reply.ENDED
    end
    Standing.withdraw(paths, caller)
  end
  return nil, ticket
end

-- Writes no tombstone, so the caller can join the queue again.
function Standing.withdraw(paths, caller)
  Queue.remove(paths, caller, {})
end

-- Withdraws the caller for good, and returns the reply. A caller who asked to withdraw has no `verdict`.
function Standing.refuse(paths, caller, verdict)
  Standing.withdraw(paths, caller)
  local blocker = verdict and verdict.blocker
  return Tombstone.keepReply(caller, Reply.busy(blocker, blocker and verdict.pathOf[blocker]))
end

return Standing
