-- Asks on behalf of one input of a batch. The caller either follows: its input waits in the inbox until a holder has
-- answered it. Or it leads: it queues for the lock, and its grant brings the inputs that wait.
--
-- Takes  caller, paths, terms and reads, from include/params.lua
-- Keys   answer       what a holder has stored for the caller, and until then its role (include/role.lua)
--        entries      the inputs that wait (include/inbox.lua)
--        state        what has been taken of those, and who leads
--        result       under `once`: the request's stored result
-- Args   input        the caller's, until it knows its role. Without it a newcomer leads
--        number       that of its entry, once the client knows it
--        waitLeft     until its wait ends
--        timeLeft     until its deadline
--        maxHold      the longest that a batch may take
--        maxSize      the most inputs in a batch, with the holder's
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

local call = require("call")
local Ask = require("ask")
local Inbox = require("inbox")
local Params = require("params")
local Queue = require("queue")
local Reply = require("reply")
local Role = require("role")
local Tombstone = require("tombstone")

-- Once it is collected, a longer result stays only while its caller may ask again, or a busy batch would fill the store.
local LARGE_ANSWER, COLLECTED_LASTS = 512, 15000
-- The text of the tombstone of a caller who has collected such a result.
local SERVED = "served"

local caller, role = Params.caller(), Role.read(call.keys.answer)
local tombstone, answer = Tombstone.read(caller), role and role.answer

-- It has been served.
if answer and #answer > LARGE_ANSWER and answer:find("^[=r]") and not tombstone then
  Tombstone.write(caller, SERVED)
  local lasts = math.min(call.number("waitLeft") + COLLECTED_LASTS, Tombstone.LASTS)
  redis.call("PEXPIRE", call.keys.answer, call.digits(lasts))
end
if answer or tombstone == SERVED then
  return answer and { "answered", "=" .. answer } or { "missing" }
end

-- Its request has. A caller who is in the queue finds that out from a commit, or it might strand its followers.
local paths, number = Params.paths(), call.number("number")
local result = call.keys.result and call.get(call.keys.result)
local replay = result and { "answered", "=r" .. result }
local isNewcomer = not role and not number and not Queue.findOn(paths[1], caller)
if replay and isNewcomer then
  if not tombstone then
    Tombstone.write(caller)
  end
  return replay
end

-- An input that was taken must never wait again, whatever became of its holder.
local inbox = Inbox.open({ entries = call.keys.entries, state = call.keys.state })
local isLost = not role and number and not Queue.findOn(paths[1], caller)
local entry = not tombstone and (role and role.entry or isLost and { number = number, bytes = 0 })
local fate = entry and Inbox.fateOf(inbox, paths, entry.number)
if fate and fate ~= "waiting" then
  -- A key that was evicted may have held an answer.
  return fate == "orphaned" and isLost and { "forgotten" } or { fate }
end

local terms = Params.terms()
local limits = {
  waitEnds = call.now() + call.number("waitLeft"),
  deadline = call.now() + call.number("timeLeft"),
  maxHold = call.number("maxHold"),
  maxSize = call.number("maxSize"),
  maxBytes = call.number("maxBytes"),
}

local function shouldFollow()
  -- An impatient leader would take the batch's place in the queue with it when it leaves.
  local hasFitLeader = Inbox.hasLeader(inbox, paths)
    and limits.waitEnds - call.now() <= 2 * (inbox.leaderWaitEnds - call.now())
    and Inbox.mayTake(inbox.leaderDeadline, limits.deadline, limits.maxHold)
  -- While a batch runs, one of those whom the next will serve has time to step forward.
  return hasFitLeader
    or inbox.last
      and Inbox.placeOf(inbox, entry and entry.number) > limits.maxSize
      and Inbox.isBeingServed(inbox, paths)
end

local mayFollow = entry and not isLost or isNewcomer and not tombstone and call.args.input
if mayFollow and terms.intent == "queue" and shouldFollow() then
  if not entry and not Inbox.hasRoom(inbox, call.args.input, call.number("mostWaiting")) then
    return Tombstone.keepReply(caller, Reply.busy())
  end
  local own = entry or Inbox.add(inbox, caller.owner, call.args.input, limits)
  if not entry or Inbox.renew(inbox, own, limits) then
    Role.follow(call.keys.answer, own)
  end
  return {
    "queued",
    call.digits(Inbox.placeOf(inbox, own.number)),
    call.args.waitLeft,
    call.digits(own.number),
  }
end

-- It leads, or leaves.
if entry then
  Inbox.remove(inbox, entry)
end
local outcome, ticket, reply = Ask.run(paths, caller, terms)
if outcome == "refused" or outcome == "late" then
  return reply[1] == "busy" and replay or reply
end
local isNewLeader = not (role and role.leadsAfter)
local leadsAfter = role and role.leadsAfter or entry and entry.number or isNewcomer and inbox.last or 0
if isNewLeader then
  Role.lead(call.keys.answer, leadsAfter)
end
if outcome == "queued" then
  if limits.maxSize > 1 and (isNewLeader or not Inbox.hasLeader(inbox, paths)) then
    Inbox.setLeader(inbox, caller.owner, limits)
  end
  return reply
end

reply = Reply.held(ticket, Params.reads())
reply[#reply + 1] = call.digits(leadsAfter)
local isResend = outcome == "grantedBefore"
for _, follower in
  ipairs(isResend and Inbox.recall(inbox, caller.owner) or Inbox.take(inbox, caller.owner, limits))
do
  reply[#reply + 1] = "=" .. follower
end
return reply
