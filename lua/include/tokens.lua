-- Draws tokens, which rise under one prefix.
--
-- Keys  counter
-- Args  counterLasts, where there are many counters

local call = require("call")

local Tokens = {}

-- The clock keeps tokens rising if the counter is lost, and the counter if the clock steps back.
function Tokens.draw(least)
  local counter = call.key("counter")
  local token = math.max(tonumber(call.get(counter) or 0) + 1, call.microseconds(), least)
  if call.args.counterLasts then
    call.set(counter, call.digits(token), "PX", call.args.counterLasts)
  else
    call.set(counter, call.digits(token))
  end
  return token
end

return Tokens
