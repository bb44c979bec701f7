-- Asks for a lock. A caller of `once` leaves with the stored result instead, as soon as there is one.
--
-- Reply  held | queued | busy | ended | revoked | answered

local Answer = require("answer")
local Queue = require("queue")
local Reply = require("reply")
local Tree = require("tree")
local Turn = require("turn")

local paths, caller = Tree.open(), Queue.caller()

local answered = Answer.collect(paths, caller, { isShared = true })
if answered then
  return answered
end

local turn = Turn.ask(paths, caller)
return turn.reply or Reply.held(turn.ticket)
