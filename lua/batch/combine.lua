-- Asks on behalf of one input of a batch. The caller either follows: its input waits in the inbox until a holder has
-- answered it. Or it leads: it queues for the lock, and its grant brings the inputs that wait.
--
-- Takes  caller, paths, terms and reads, from lock/include/params.lua, and include/limits.lua
-- Keys   answer       what a holder has stored for the caller, and until then its role (include/follower.lua)
--        entries      the inputs that wait (include/inbox.lua)
--        state        what has been taken of those, and who leads
--        result       under `once`: the request's stored result
-- Args   input        the caller's, until it knows its role. Without it a newcomer leads
--        number       that of its entry, once the client knows it
--        maxBytes     the most bytes in the followers' inputs
--        mostWaiting  a newcomer who would follow is refused where so many wait
-- Reply  answered     the answer, or "r" and the stored result
--        missing      the caller had an answer, which is gone
--        taken        a holder has the input
--        orphaned     that holder's lease is over, and it has given no answer
--        forgotten    the store has lost what would tell whether the input was served
--        held         as in acquire.lua, then the number of the last entry that came before the caller, and each
--                     entry that it has taken
--        queued       as in acquire.lua, then for a follower the number of its entry
--        busy         the ticket in the way, if any: the caller may not wait, or has withdrawn
--        ended        a late copy, whose ticket has ended
--        revoked      a late copy, whose ticket was released by force

local call = require("store/call")
local Ask = require("lock/ask")
local Follower = require("batch/follower")
local Inbox = require("batch/inbox")
local Limits = require("batch/limits")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")
local Tombstone = require("lock/tombstone")

local caller, answerKey = Params.caller(), call.keys.answer
local served, role = Follower.look(answerKey, caller, call.number("waitLeft"))
if served then
  return served
end

local paths, number, tombstone = Params.paths(), call.number("number"), Tombstone.read(caller)
-- A caller has a role or a ticket from an earlier ask, or is new. One who has neither, but knows the number of its entry,
-- has lost its role to eviction. It may then leave the inbox or lead, but never follows again.
local isUnknown = not role and not Queue.findOn(paths[1], caller)
local isNewcomer, hasLostRole = isUnknown and not number, isUnknown and number

-- A caller who waits finds its stored result through a commit, or it might strand its followers.
local result = call.keys.result and call.get(call.keys.result)
local replay = result and { "answered", "=r" .. result }
if replay and isNewcomer then
  if not tombstone then
    Tombstone.write(caller)
  end
  return replay
end

-- An input that was taken must never wait again, whatever became of its holder.
local inbox = Inbox.open(call.keys, paths[1].record)
local entry = not tombstone and (role and role.entry or hasLostRole and { number = number, bytes = 0 })
local fate = entry and Inbox.fateOf(inbox, entry.number)
if fate and fate ~= "waiting" then
  -- A key that was evicted may have held an answer.
  return fate == "orphaned" and hasLostRole and { "forgotten" } or { fate }
end

-- It follows.
local terms, limits, input = Params.terms(), Limits.read(), call.args.input
local mayFollow = entry and not hasLostRole or isNewcomer and not tombstone and input
if mayFollow and terms.intent == "queue" and Inbox.shouldFollow(inbox, entry and entry.number, limits) then
  if entry then
    return Follower.wait(answerKey, inbox, entry, limits)
  elseif not Inbox.hasRoom(inbox, input, call.number("mostWaiting")) then
    return Tombstone.keepReply(caller, Reply.busy())
  end
  return Follower.wait(answerKey, inbox, Inbox.add(inbox, caller.owner, input, limits), limits, true)
end

-- It leads, or leaves. A store that was rolled back may have given its number to another caller.
if entry and (not hasLostRole or Inbox.isOwn(inbox, number, caller.owner)) then
  Inbox.remove(inbox, entry)
end
-- When a rush runs out of time, thousands leave at once, and to find who is in their way would hold up the others.
if entry and terms.intent ~= "queue" and inbox.count > limits.maxSize then
  local refusal = Tombstone.keepReply(caller, Reply.busy())
  return replay or refusal
end
local outcome, ticket, reply = Ask.run(paths, caller, terms)
if outcome == "refused" or outcome == "late" then
  return reply[1] == "busy" and replay or reply
end
local isNewLeader = not (role and role.leadsAfter)
local leadsAfter = role and role.leadsAfter or entry and entry.number or isNewcomer and inbox.last or 0
if isNewLeader then
  Follower.becomeLeader(answerKey, leadsAfter)
end
if outcome == "queued" then
  if limits.maxSize > 1 and (isNewLeader or not Inbox.hasLeader(inbox)) then
    Inbox.setLeader(inbox, caller.owner, limits)
  end
  return reply
end

reply = Reply.held(ticket, Params.reads())
reply[#reply + 1] = call.digits(leadsAfter)
local taken = outcome == "grantedBefore" and Inbox.recall(inbox, caller.owner)
  or Inbox.take(inbox, caller.owner, limits, call.number("maxBytes"))
for _, follower in ipairs(taken) do
  reply[#reply + 1] = "=" .. follower
end
return reply
