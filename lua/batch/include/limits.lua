-- What bounds the caller of a batch.
--
-- Args   waitLeft  until its wait ends
--        timeLeft  until its deadline
--        maxHold   the longest that a batch may take
--        maxSize   the most inputs in a batch, with the holder's

local call = require("store/call")

local Limits = {}

function Limits.read()
  local args = call.args
  return {
    waitEnds = call.now() + tonumber(args.waitLeft),
    deadline = call.now() + tonumber(args.timeLeft),
    maxHold = tonumber(args.maxHold),
    maxSize = tonumber(args.maxSize),
  }
end

return Limits
