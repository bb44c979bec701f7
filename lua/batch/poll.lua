-- Asks what has become of a follower's input. Most requests of a rush are this one, so it takes less than combine.lua.
--
-- Takes  caller, from lock/include/params.lua, and include/limits.lua
-- Keys   answer     what a holder has stored for the caller, and until then its role (include/follower.lua)
--        entries    the inputs that wait (include/inbox.lua)
--        state      what has been taken of those, and who leads
--        record     that of the first key that the batch locks
-- Reply  answered, missing, queued, taken, orphaned, forgotten  as in combine.lua
--        unknown    it must ask there, since it may have to lead

local call = require("store/call")
local Follower = require("batch/follower")
local Inbox = require("batch/inbox")
local Limits = require("batch/limits")
local Params = require("lock/params")
local Record = require("lock/record")

local served, role = Follower.look(call.keys.answer, Params.caller(), call.number("waitLeft"))
local entry = role and role.entry
-- One who has left keeps its role, and combine.lua knows what to tell it.
if not entry or call.get(call.keys.tombstone) then
  return served or { "unknown" }
end

local inbox = Inbox.open(call.keys, Record.open(call.keys.record))
local fate = Inbox.fateOf(inbox, entry.number)
if fate ~= "waiting" then
  return { fate }
end
local limits = Limits.read()
return Inbox.shouldFollow(inbox, entry.number, limits)
    and Follower.wait(call.keys.answer, inbox, entry, limits)
  or { "unknown" }
