-- Draws tokens, which rise under one prefix.

local call = require("store/call")

local Tokens = {}

-- The clock keeps tokens rising if the counter is lost, and the counter if the clock steps back.
function Tokens.draw(terms, least)
  local counter, counterLasts = terms.counter, terms.counterLasts
  local token = math.max(tonumber(call.get(counter) or 0) + 1, call.microseconds(), least)
  if counterLasts then
    call.set(counter, call.digits(token), "PX", counterLasts)
  else
    call.set(counter, call.digits(token))
  end
  return token
end

return Tokens
