-- Asks for a lock.
--
-- Reply  held | queued | busy | ended | revoked

local Queue = require("queue")
local Reply = require("reply")
local Tree = require("tree")
local Turn = require("turn")

local turn = Turn.ask(Tree.open(), Queue.caller())
return turn.reply or Reply.held(turn.ticket)
