-- The rule for who may hold. A shared ticket is admitted when all earlier live tickets that overlap it are shared. Any
-- other is admitted when none of them is shared, and they are fewer than the smallest capacity among them and itself.

local call = require("store/call")
local Record = require("lock/record")
local Ticket = require("lock/ticket")
local Tree = require("lock/tree")

local Admission = {}

-- Once a ticket is known to be blocked, this many of a record show soon enough when to ask again.
local SAMPLE = 4
-- The descendants that last longest are mostly holders, of whom one or a few settle the verdict.
local SAMPLE_BELOW = 16

-- A tally is `full` once the tickets counted in it have no room for the asker.
local function newTally(asker)
  return { shared = Ticket.isShared(asker), count = 0, room = asker.capacity }
end

local function count(tally, other)
  if Ticket.isShared(other) ~= tally.shared then
    tally.full = true
  elseif not tally.shared then
    tally.count, tally.room = tally.count + 1, math.min(tally.room, other.capacity)
    tally.full = tally.full or tally.count >= tally.room
  end
end

-- Adds an earlier ticket to the verdict. Returns whether it counts against the asker.
local function meet(verdict, path, other)
  if verdict.all.shared and Ticket.isShared(other) then
    return false
  end
  verdict.pathOf[other] = path
  count(verdict.all, other)
  if not other.held then
    verdict.waiters[#verdict.waiters + 1] = other
  else
    count(verdict.holders, other)
  end
  if not verdict.blocker or other.held and not verdict.blocker.held then
    verdict.blocker = other
  end
  verdict.soonestEnd = math.min(verdict.soonestEnd, Ticket.ends(other))
  verdict.metRelative = verdict.metRelative or other.isBelow or not path.locked
  return true
end

-- Meets the earlier live tickets of one record, as far as they can change the verdict. Returns the dead among them.
local function scanRecord(verdict, asker, path, inFull)
  local record, shared = path.record, Ticket.isShared(asker)
  local own = path.locked and Record.find(record, asker.owner)
  -- On its own path the place in the record decides, which holds even where the store has lost its counter.
  local function isEarlier(other)
    if path.locked then
      return not own or other.from < own.from
    end
    return other.token < asker.token
  end

  local met, sawLive, dead = 0, false, {}
  local function nextThatMatters(_, previous)
    if inFull or not sawLive then
      return Record.next(record, previous)
    elseif verdict.all.full and met >= (shared and 1 or SAMPLE) then
      -- What is left to learn is whether holders alone are in the way.
      return not verdict.holders.full and Record.seek(record, { held = true, skipShared = shared }, previous)
    elseif shared then
      -- Nobody but a reader can hold behind a live reader, so only the waiting writers matter.
      return Record.seek(record, { held = false, skipShared = true }, previous)
    end
    return Record.next(record, previous)
  end

  for other in Record.walk(record, nextThatMatters) do
    if not isEarlier(other) then
      break
    elseif Ticket.ends(other) > call.now() then
      met = met + (meet(verdict, path, other) and 1 or 0)
      sawLive = true
    else
      dead[#dead + 1] = other
    end
  end
  return dead
end

-- Meets the earlier tickets below a path, as far as they can change the verdict.
local function scanBelow(verdict, asker, path, inFull)
  local function meetAll(query)
    local descendants = Tree.descendants(path, query)
    for _, below in ipairs(descendants) do
      if below.token < asker.token then
        meet(verdict, path, below)
      end
    end
    return #descendants
  end
  if meetAll({ most = SAMPLE_BELOW }) == SAMPLE_BELOW and (inFull or not verdict.holders.full) then
    meetAll({ skip = SAMPLE_BELOW })
  end
end

-- About how many tickets come first. Only the one waiter who is next on plain keys is told 1, and hurries.
local function countAhead(verdict, asker, paths)
  local shared, waiters = Ticket.isShared(asker), 0
  for _, path in ipairs(paths.locked) do
    waiters = math.max(waiters, Record.waitersBefore(path.record, asker.owner, shared))
  end
  return math.max(waiters + (verdict.blocker.held and 1 or 0), (shared or verdict.metRelative) and 2 or 1)
end

-- Whether a waiter on the asker's own path is sure to go first, once the ancestors in its way have gone.
local function isBehindSibling(verdict, asker)
  local lastAncestor, lastSibling = 0, 0
  for _, other in ipairs(verdict.waiters) do
    if not verdict.pathOf[other].locked then
      lastAncestor = math.max(lastAncestor, other.token)
    elseif not other.isBelow and Ticket.excludes(other, asker) then
      lastSibling = math.max(lastSibling, other.token)
    end
  end
  return lastSibling > lastAncestor
end

-- Judges a ticket, or a newcomer whose token is math.huge. `inFull` meets every ticket in the way, not a sample.
-- Removes the dead tickets that it finds on the locked paths.
-- Returns nothing when the ticket is admitted, or else a verdict:
--
--   blocker        a ticket in the way, and a holder if there is one
--   waiters        the waiters in the way
--   pathOf         by ticket in the way: the path at or below which it stands
--   stalled        whether it would be admitted but for those waiters
--   soonestEnd     when the first of the tickets in the way ends
--   ahead          about how many tickets come first
--   behindSibling  whether a waiter on its own path is sure to go first
function Admission.judge(paths, asker, inFull)
  local verdict =
    { all = newTally(asker), holders = newTally(asker), waiters = {}, pathOf = {}, soonestEnd = math.huge }
  for _, path in ipairs(paths) do
    local dead = scanRecord(verdict, asker, path, inFull)
    if path.locked then
      Record.remove(path.record, dead)
    end
    if path.locked and Tree.hasDescendants(path) then
      scanBelow(verdict, asker, path, inFull)
    end
  end
  if not verdict.all.full then
    return nil
  end
  verdict.stalled = not verdict.holders.full
  verdict.ahead = countAhead(verdict, asker, paths)
  verdict.behindSibling = isBehindSibling(verdict, asker)
  return verdict
end

return Admission
