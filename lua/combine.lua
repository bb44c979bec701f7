-- Asks for a lock on behalf of one input of a batch. The caller gets its answer from a holder who took the input
-- along, or gets the lock and the inputs of the other waiters of its batch.
--
-- Takes  caller, paths, terms and reads, from include/params.lua
-- Keys   answer        what a holder has stored for the caller
--        granted       there once the caller has had a grant of its own
--        inputs        the waiters' inputs (include/followers.lua)
--        taken         whose inputs each holder has taken
--        result        under `once`: the request's stored result
-- Args   waitLeft      until the caller's wait ends
--        tag           what the batch's owner ids start with
--        input         the caller's, until the store has it
--        timeLeft      until the caller's deadline, if it has one
--        taker         the token of the holder who took the input, once the client knows it
--        maxSize       the most inputs in a batch, with the holder's
--        maxBytes      the most bytes in the followers' inputs
--        mostTimeLeft  where the caller is short of time: it takes along nobody who has more
-- Reply  answered      the answer
--        missing       the caller had an answer, which is gone
--        taken         the token of the holder who has the input
--        orphaned      that holder's lease is over
--        held          as in acquire.lua, then the text to store in `taken`, and each follower's owner and input
--        queued        as in acquire.lua, then 1 if the caller must send its input again
--        busy          the ticket in the way, if any: the caller may not wait, or has withdrawn
--        ended         a late copy, whose ticket has ended
--        revoked       a late copy, whose ticket was released by force

local call = require("call")
local Ask = require("ask")
local Followers = require("followers")
local Params = require("params")
local Queue = require("queue")
local Record = require("record")
local Reply = require("reply")
local Tombstone = require("tombstone")

-- Once it is collected, a longer result stays only while its caller may ask again, or a busy batch would fill the store.
local LARGE_ANSWER, COLLECTED_LASTS = 512, 15000
-- The text of the tombstone of a caller who has collected such a result.
local SERVED = "served"

local paths, caller = Params.paths(), Params.caller()

local answer = call.get(call.keys.answer)
if answer and #answer > LARGE_ANSWER and answer:sub(1, 1) == "=" and not Tombstone.read(caller) then
  Tombstone.write(caller, SERVED)
  redis.call("PEXPIRE", call.keys.answer, call.digits(call.number("waitLeft") + COLLECTED_LASTS))
end
if answer then
  return { "answered", "=" .. answer }
elseif Tombstone.read(caller) == SERVED then
  return { "missing" }
end

-- An input that was taken must never join the queue again, whatever became of its holder.
local taker = call.number("taker") or Followers.takerOf(call.keys.taken, caller.owner)
if taker then
  local holder = Record.findByToken(paths[1].record, taker)
  return holder and Queue.findLease(paths, holder) and { "taken", call.digits(taker) } or { "orphaned" }
end

local result = call.keys.result and call.get(call.keys.result)
if result and not call.get(call.keys.granted) and not Queue.findOn(paths[1], caller) then
  if not Tombstone.read(caller) then
    Tombstone.write(caller)
  end
  return { "answered", "=r" .. result }
end

local batch = {
  inputs = call.keys.inputs,
  taken = call.keys.taken,
  tag = call.args.tag,
  maxSize = call.number("maxSize"),
  maxBytes = call.number("maxBytes"),
  mostTimeLeft = call.number("mostTimeLeft"),
}

-- The input of a waiter who has lost its place may have been cleared.
local mayLackInput = not call.args.input and not Queue.findLive(paths, caller)
local outcome, ticket, reply = Ask.run(paths, caller, Params.terms())
local isQueued = outcome == "queued"
if outcome == "refused" or isQueued and call.get(call.keys.granted) then
  Followers.dropInput(batch, caller.owner)
elseif isQueued and call.args.input then
  Followers.offerInput(batch, caller.owner, call.args.input, call.number("timeLeft"))
elseif isQueued and mayLackInput then
  table.insert(reply, "1")
end
if reply then
  return reply
end

local followers, otherBatches
if outcome == "grantedBefore" then
  reply = Reply.held(ticket, Params.reads())
  followers, otherBatches = Followers.recall(batch, ticket)
else
  -- A holder who dies writes no tombstone, and a late copy of its ask must not offer its input to the next.
  call.set(call.keys.granted, "1", "PX", call.digits(Tombstone.LASTS))
  reply = Reply.held(ticket, Params.reads())
  followers, otherBatches = Followers.take(batch, paths, ticket, outcome == "grantedAfterWait")
end
reply[#reply + 1] = "=" .. otherBatches
for _, follower in ipairs(followers) do
  reply[#reply + 1] = "=" .. follower.waiter.owner .. " " .. follower.input
end
return reply
