-- Ends a stall that feeds itself: waiters who die before their turn keep a free key from those behind them, who
-- then die in turn. A path's stall note says since when only waiters have been in the way there.
--
-- A note is "<moved> <since>". `moved` is when a holder was last seen to matter there, which also takes `since` away.
-- A waiter for several keys carries a newer `moved` from one key to its others and restarts their `since`. So a real
-- holder keeps fresh every queue that waits for it, however indirectly, and dead queues cannot keep each other fresh.

local call = require("call")
local Record = require("record")
local Tree = require("tree")

local Stall = {}

local PATIENCE = 3000
-- Each of the first waiters is due a little after the one before it, so that the earliest live one goes.
local STAGGER, STAGGERED_PLACES = 10, 25
-- Outlasts the patience and a waiter's longest pause.
local NOTE_LASTS = "10000"

local function read(path)
  local moved, since = (call.get(path.stall) or ""):match("^(%d*) ?(%d*)$")
  return { moved = tonumber(moved) or 0, since = tonumber(since) }
end

local function write(path, moved)
  call.set(path.stall, call.digits(moved) .. " " .. call.digits(call.now()), "PX", NOTE_LASTS)
end

local function pathsWithWaiters(verdict)
  local set = {}
  for _, waiter in ipairs(verdict.waiters) do
    set[waiter.path] = true
  end
  return set
end

-- The queue moves, or waits for a holder.
function Stall.clear(paths)
  for _, path in ipairs(paths) do
    if read(path).since then
      call.set(path.stall, call.digits(call.now()), "PX", NOTE_LASTS)
    end
  end
end

-- Notes what a waiter who keeps its place has found.
function Stall.observe(paths, verdict, isNewcomer)
  if not verdict.stalled then
    return Stall.clear(paths)
  end
  local inTheWay, newest = pathsWithWaiters(verdict), 0
  for path in pairs(inTheWay) do
    newest = math.max(newest, read(path).moved)
  end
  for _, path in ipairs(paths) do
    local note = read(path)
    if isNewcomer and not inTheWay[path] and call.get(path.stall) then
      -- It is left over from a queue that has gone.
      call.delete(path.stall)
    elseif note.since and note.moved < newest or not note.since and inTheWay[path] then
      write(path, newest)
    end
  end
end

-- When the asker may pass the waiters in its way, as things stand.
function Stall.due(verdict)
  local since = verdict.stalled and 0 or math.huge
  for path in pairs(pathsWithWaiters(verdict)) do
    since = math.max(since, read(path).since or math.huge)
  end
  return since + PATIENCE + STAGGER * math.min(verdict.ahead - 1, STAGGERED_PLACES)
end

-- Whether to tell the asker when it is due. A whole long queue must not ask at that one moment.
function Stall.isNearFront(verdict)
  return verdict.ahead <= STAGGERED_PLACES
end

-- Drops the waiters of a verdict that was reached in full. Those that live join again at their next ask.
function Stall.pass(paths, verdict)
  for _, path in ipairs(paths) do
    local lines = {}
    for _, waiter in ipairs(verdict.waiters) do
      lines[#lines + 1] = waiter.path == path and not waiter.isBelow and waiter or nil
    end
    Record.remove(path.record, lines)
  end
  Tree.unlink(paths, verdict.waiters)
end

return Stall
