-- A tombstone records that an owner's ticket has ended, so that a copy of its call that arrives late holds nothing.
-- Where a resend must get the same reply as the first copy, the tombstone's text keeps that reply.

local call = require("store/call")

local Tombstone = {}

-- The least time for which one is kept: twice the minute that proxies commonly hold a request.
Tombstone.LASTS = 120000

-- A receipt serves as well, since an owner who has committed is past asking.
function Tombstone.read(caller)
  return call.get(caller.tombstoneKey) or call.get(caller.receiptKey)
end

function Tombstone.write(caller, text)
  call.set(caller.tombstoneKey, text or "1", "PX", caller.tombstoneLasts)
end

-- Writes a tombstone that keeps this reply, and returns the reply.
function Tombstone.keepReply(caller, reply)
  Tombstone.write(caller, table.concat(reply))
  return reply
end

return Tombstone
