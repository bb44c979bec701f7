-- How paths relate to each other, and each path's set of the tickets below it.

local call = require("store/call")
local Record = require("lock/record")
local Ticket = require("lock/ticket")
local Tombstone = require("lock/tombstone")

local Tree = {}

-- A marker runs ahead of its tickets, so that siblings seldom pay for moving it or for sweeping the set.
local MARKER_LEAD = 5000
-- A score is the ticket's end in whole milliseconds. A fraction tells a waiter, and whether it can use a hint.
local WAITING, BEHIND_SIBLING = 0.5, 0.25

-- A record's key ends in its path as a JSON array.
function Tree.isAbove(path, other)
  local start = path.record.key:sub(1, -2) .. ","
  return other.record.key:sub(1, #start) == start
end

function Tree.hasDescendants(path)
  return call.get(path.marker) ~= nil
end

-- Whether nobody has a ticket on these paths or below them.
function Tree.isVacant(paths)
  for _, path in ipairs(paths) do
    if not Record.isEmpty(path.record) or path.locked and Tree.hasDescendants(path) then
      return false
    end
  end
  return true
end

-- The live tickets below a path, those that last longest first. They have no label.
-- `query` may have the `most` to return, how many to `skip`, and the time `endsBy` which they must end.
function Tree.descendants(path, query)
  local tickets = {}
  if not Tree.hasDescendants(path) then
    return tickets
  end
  local latest, earliest = query.endsBy and call.digits(query.endsBy) or "+inf", call.digits(call.now() + 1)
  local skip, most = query.skip or "0", query.most or "-1"
  local found =
    redis.call("ZREVRANGEBYSCORE", path.below, latest, earliest, "WITHSCORES", "LIMIT", skip, most)
  for index = 1, #found, 2 do
    local owner, token, capacity = found[index]:match("^(%w+)\t(%d+)\t(%d+)")
    local score = tonumber(found[index + 1])
    tickets[#tickets + 1] = {
      owner = owner,
      token = tonumber(token),
      capacity = tonumber(capacity),
      held = score % 1 == 0,
      behindSibling = score % 1 == BEHIND_SIBLING,
      expiry = math.floor(score),
      restsUntil = 0,
      commits = 0,
      label = '""',
      isBelow = true,
    }
  end
  return tickets
end

local function extendMarker(path, ends)
  local expiry = call.digits(ends + MARKER_LEAD)
  call.set(path.marker, expiry, "PXAT", expiry)
  redis.call("ZREMRANGEBYSCORE", path.below, "-inf", call.digits(call.now()))
end

-- Enters the ticket in its ancestors' sets. Returns false if it `mustBeThere` and was missing from one, and the caller
-- must then unlink it.
function Tree.link(paths, ticket, isBehindSibling, mustBeThere)
  if #paths.ancestors == 0 then
    return true
  end
  local ends, addedTo, wasMissing = Ticket.ends(ticket), {}, false
  local fraction = ticket.held and 0 or isBehindSibling and BEHIND_SIBLING or WAITING
  local score, name = string.format("%.2f", ends + fraction), Ticket.name(ticket)
  for _, path in ipairs(paths.ancestors) do
    addedTo[path] = redis.call("ZADD", path.below, score, name) == 1
    if addedTo[path] then
      wasMissing = true
    end
  end
  if wasMissing and mustBeThere then
    return false
  end

  for _, path in ipairs(paths.ancestors) do
    local endsTooSoon = tonumber(call.get(path.marker) or 0) < ends
    if endsTooSoon then
      extendMarker(path, ends)
    end
    if addedTo[path] or endsTooSoon then
      redis.call("PEXPIREAT", path.below, call.get(path.marker))
    end
  end

  -- A set has no room for the key and label that an ancestor's caller is told.
  if ticket.held or wasMissing then
    local expiry = call.digits(ticket.held and ends or ends + Tombstone.LASTS)
    redis.call("SET", paths.about, paths.json .. Ticket.line(ticket), "PXAT", expiry)
  end
  return true
end

-- Takes tickets out of the sets of these paths.
function Tree.unlink(paths, tickets)
  if #paths == 0 then
    return
  end
  local names = {}
  for index, ticket in ipairs(tickets) do
    names[index] = Ticket.name(ticket)
  end
  for _, path in ipairs(paths) do
    if not path.locked or Tree.hasDescendants(path) then
      call.inParts(names, function(...)
        redis.call("ZREM", path.below, ...)
      end)
    end
  end
end

return Tree
