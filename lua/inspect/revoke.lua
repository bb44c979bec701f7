-- Releases by force the ticket with the caller's token on one path, whoever owns it by now. The caller's owner id is
-- the one that was last seen on the ticket.
--
-- Takes  caller and paths, from lock/include/params.lua
-- Keys   revoked        tells the holder's release that its ticket was taken, not released by an earlier copy
-- Args   onlyThisLease  flag: spare a ticket whose lease has ended or has another owner, as between two steps
-- Reply  done           this call or an earlier copy has ended the ticket
--        lost           it had ended already

local call = require("store/call")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Record = require("lock/record")
local Reply = require("lock/reply")
local Ticket = require("lock/ticket")
local Tombstone = require("lock/tombstone")

-- Gives a holder whose lease ends now time to send its release.
local OUTLASTS_LEASE = 60000

local paths, caller, revoked = Params.paths(), Params.caller(), call.keys.revoked
local ticket = Record.findByToken(paths[1].record, caller.token)
if not ticket then
  return call.get(revoked) and Reply.DONE or Reply.LOST
elseif call.flag("onlyThisLease") and (ticket.owner ~= caller.owner or ticket.expiry <= call.now()) then
  return Reply.LOST
end

call.set(revoked, "1", "PXAT", call.digits(math.max(Ticket.ends(ticket), call.now()) + OUTLASTS_LEASE))
Queue.remove(paths, ticket, {})
-- The owner may not have heard of its grant yet, and asks again.
if ticket.owner == caller.owner then
  Tombstone.write(caller, "revoked")
end
return Reply.DONE
