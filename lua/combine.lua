-- Asks for a lock on behalf of one input of a batch. The caller gets its answer from a holder who took the input
-- along, or gets the lock and the inputs of those behind it.
--
-- Keys   granted, the note that the caller has had a turn of its own
-- Args   input, until the store has it; taker, the token of its holder once the client knows it
-- Reply  answered | taken, the holder's token | orphaned, when that holder's lease is over | queued | busy | ended
--        | revoked | held, followed by the text for `taken` and each follower's owner and input

local call = require("call")
local Followers = require("followers")
local Note = require("note")
local Queue = require("queue")
local Record = require("record")
local Reply = require("reply")
local Tree = require("tree")
local Turn = require("turn")

local paths, caller = Tree.open(), Queue.caller()

local answer = call.get(call.key("answer"))
if answer then
  return { "answered", "=" .. answer }
end

-- An input that was taken must never join the queue again, whatever became of its holder.
local taker = call.args.taker and call.number("taker") or Followers.takerOf(caller.owner)
if taker then
  local holder = Record.findByToken(paths[1].record, taker)
  return holder and Queue.findLease(paths, holder) and { "taken", call.digits(taker) } or { "orphaned" }
end

local turn = Turn.ask(paths, caller)
-- A holder who dies leaves no other note, and a late copy of its request must not offer its input to the next.
if turn.isNewGrant then
  call.set(call.key("granted"), "1", "PX", call.digits(Note.LASTS))
elseif turn.refused or turn.queued and call.get(call.key("granted")) then
  Followers.dropInput(caller.owner)
elseif turn.queued and call.args.input then
  Followers.offerInput(caller.owner, call.args.input)
end
if turn.reply then
  return turn.reply
end

local reply = Reply.held(turn.ticket)
local owners, inputs, otherBatches = Followers.take(paths, turn)
reply[#reply + 1] = "=" .. otherBatches
for index, input in ipairs(inputs) do
  reply[#reply + 1] = "=" .. owners[index] .. " " .. input
end
return reply
