-- Drops the result of `once`, and the record that its request has begun. A late copy does not touch newer ones.
--
-- Takes  caller, from lock/include/params.lua
-- Keys   result  the request's stored result
--        begun   the request's record (include/request.lua)
-- Reply  done    they are gone
--        lost    there was neither

local call = require("store/call")
local Params = require("lock/params")
local Reply = require("lock/reply")
local Tombstone = require("lock/tombstone")

local caller = Params.caller()
local tombstone = Tombstone.read(caller)
if tombstone then
  return { tombstone }
end
local dropped = redis.call("DEL", call.keys.result, call.keys.begun)
return Tombstone.keepReply(caller, dropped > 0 and Reply.DONE or Reply.LOST)
