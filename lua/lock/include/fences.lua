-- Tokens rise in the order of arrival, and a lease's fencing token is mostly that of its ticket. A lease on an old
-- ticket draws a new one out of order, and so must every waiter whom such a token has overtaken. It is kept in the ticket's
-- `commits`, since the ticket's own token is its place among those of other paths.
--
-- A path's `fence` key has the last tokens drawn out of order: "<on the path itself> <below it>". It outlasts the lease
-- that drew them, since commits count `commits` up and a forced release must still find that lease by its token.

local call = require("store/call")
local Tokens = require("lock/tokens")

local Fences = {}

-- Long enough for every live waiter to ask, and to store in its ticket that it was overtaken.
local OUTLASTS_LEASE = 10000

local function read(path)
  local own, below = (call.get(path.fence) or "0 0"):match("^(%d+) (%d+)")
  return { own = own, below = below }
end

function Fences.drawOutOfOrder(paths, terms, least)
  local token = Tokens.draw(terms, least)
  local lasts = call.digits(terms.ttl + OUTLASTS_LEASE)
  for _, path in ipairs(paths) do
    local fence = read(path)
    fence[path.locked and "own" or "below"] = call.digits(token)
    call.set(path.fence, fence.own .. " " .. fence.below, "PX", lasts)
  end
  return token
end

-- For a lease that has just been extended.
function Fences.prolong(paths, ttl)
  for _, path in ipairs(paths.locked) do
    redis.call("PEXPIRE", path.fence, call.digits(ttl + OUTLASTS_LEASE))
  end
end

function Fences.isOvertaken(paths, ticket)
  for _, path in ipairs(paths) do
    local fence = call.get(path.fence) and read(path)
    if fence and math.max(tonumber(fence.own), path.locked and tonumber(fence.below) or 0) > ticket.token then
      return true
    end
  end
  return false
end

return Fences
