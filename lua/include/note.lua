-- What an owner leaves behind, so that a copy of its request that arrives late holds nothing.
--
-- Keys  cancelled; receipt, which a commit leaves and which serves as well
-- Args  keepNote, in ms

local call = require("call")

local Note = {}

-- The least time for which a note is kept: twice the minute that proxies commonly hold a request.
Note.LASTS = 120000

function Note.read()
  return call.get(call.key("cancelled")) or call.get(call.key("receipt"))
end

function Note.leave(text)
  call.set(call.key("cancelled"), text or "1", "PX", call.args.keepNote)
end

return Note
