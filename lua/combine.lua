-- Asks for a lock on behalf of one input of a batch. The caller gets its answer from a holder who took the input
-- along, or gets the lock and the inputs of the other waiters of its batch.
--
-- Keys   answer; granted, the note that the caller has had a turn of its own; inputs and taken, as in followers.lua;
--        and those of a turn
-- Args   input, until the store has it; timeLeft, in ms, where the caller has a deadline;
--        taker, the token of its holder once the client knows it;
--        tag, maxSize, maxBytes and mostTimeLeft, as in followers.lua; and those of a turn
-- Reply  answered, the answer | missing, when it had one that is gone | taken, the holder's token
--        | orphaned, when that holder's lease is over | queued, followed by 1 if it must send its input again
--        | held, followed by the text for `taken` and each follower's owner and input | busy | ended | revoked

local call = require("call")
local Followers = require("followers")
local Note = require("note")
local Queue = require("queue")
local Record = require("record")
local Reply = require("reply")
local Tree = require("tree")
local Turn = require("turn")

-- A longer result stays only for the next resend once it is collected, or a busy batch would fill the store.
local LARGE_ANSWER, COLLECTED_LASTS = 512, "2000"
local SERVED_NOTE = "served"

local paths, caller = Tree.open(), Queue.caller()

local answer = call.get(call.key("answer"))
if answer and #answer > LARGE_ANSWER and answer:sub(1, 1) == "=" then
  if not Note.read() then
    Note.leave(SERVED_NOTE)
  end
  redis.call("PEXPIRE", call.key("answer"), COLLECTED_LASTS)
end
if answer then
  return { "answered", "=" .. answer }
elseif Note.read() == SERVED_NOTE then
  return { "missing" }
end

-- An input that was taken must never join the queue again, whatever became of its holder.
local taker = call.args.taker and call.number("taker") or Followers.takerOf(call.key("taken"), caller.owner)
if taker then
  local holder = Record.findByToken(paths[1].record, taker)
  return holder and Queue.findLease(paths, holder) and { "taken", call.digits(taker) } or { "orphaned" }
end

local batch = {
  inputs = call.key("inputs"),
  taken = call.key("taken"),
  tag = call.args.tag,
  maxSize = call.number("maxSize"),
  maxBytes = call.number("maxBytes"),
  mostTimeLeft = call.args.mostTimeLeft and call.number("mostTimeLeft"),
}

-- The input of a waiter who has lost its place may have been cleared.
local mayLackInput = not call.args.input and not Queue.findLive(paths, caller)
local turn = Turn.ask(paths, caller)
-- A holder who dies leaves no other note, and a late copy of its request must not offer its input to the next.
if turn.isNewGrant then
  call.set(call.key("granted"), "1", "PX", call.digits(Note.LASTS))
elseif turn.refused or turn.queued and call.get(call.key("granted")) then
  Followers.dropInput(batch, caller.owner)
elseif turn.queued and call.args.input then
  Followers.offerInput(batch, caller.owner, call.args.input, call.args.timeLeft)
elseif turn.queued and mayLackInput then
  table.insert(turn.reply, "1")
end
if turn.reply then
  return turn.reply
end

local reply = Reply.held(turn.ticket)
local followers, otherBatches = Followers.take(batch, paths, turn)
reply[#reply + 1] = "=" .. otherBatches
for _, follower in ipairs(followers) do
  reply[#reply + 1] = "=" .. follower.owner .. " " .. follower.input
end
return reply
