-- Ends a stall: waiters who die before their grant keep a free key from those behind them, who then die as well.
-- Once only waiters have been in a ticket's way for long enough, the ticket passes them.
--
-- A path's `stall` key has up to three times, "<moved> <granted> <since>":
--
--   moved    when a holder was last seen to matter there. That also takes `since` away
--   granted  when a waiter last got the path itself, which the queues below it need to know
--   since    since when only waiters have been in the way there
--
-- A waiter for several keys carries a newer `moved` from one key to its others and restarts their `since`. So a real
-- holder keeps fresh every queue that waits for it, however indirectly, and dead queues cannot keep each other fresh.

local call = require("store/call")
local Record = require("lock/record")
local Tree = require("lock/tree")

local Stall = {}

local LONGEST_STALL = 3000
-- Each of the first waiters is due a little after the one before it, so that the earliest live one goes.
local STAGGER, STAGGERED_PLACES = 10, 25
-- Outlasts the longest stall and a waiter's longest pause.
local TIMES_LAST = "10000"

local function read(path)
  local moved, granted, since = (call.get(path.stall) or ""):match("^(%d+) (%d+) ?(%d*)$")
  return { moved = tonumber(moved or 0), granted = tonumber(granted or 0), since = tonumber(since or "") }
end

local function write(path, times)
  local since = times.since and " " .. call.digits(times.since) or ""
  call.set(
    path.stall,
    call.digits(times.moved) .. " " .. call.digits(times.granted) .. since,
    "PX",
    TIMES_LAST
  )
end

-- By path. A grant cannot reach the keys of the paths below it, so it ends their stalls here.
local function readAll(paths)
  local timesOf = {}
  for _, path in ipairs(paths) do
    timesOf[path] = read(path)
  end
  for _, above in ipairs(paths) do
    local granted = timesOf[above].granted
    for _, path in ipairs(granted > 0 and paths or {}) do
      local times = timesOf[path]
      if times.since and times.since <= granted and Tree.isAbove(above, path) then
        times.moved, times.since = granted, nil
      end
    end
  end
  return timesOf
end

local function pathsWithWaiters(verdict)
  local set = {}
  for _, waiter in ipairs(verdict.waiters) do
    set[verdict.pathOf[waiter]] = true
  end
  return set
end

-- A stall that was cleared before all these waiters came is that of an earlier queue. A token is a time of arrival.
local function newestMove(timesOf, verdict)
  local newest = 0
  for _, waiter in ipairs(verdict.waiters) do
    local times = timesOf[verdict.pathOf[waiter]]
    if times.since or times.moved >= math.floor(waiter.token / 1000) then
      newest = math.max(newest, times.moved)
    end
  end
  return newest
end

local function hasStall(paths)
  for _, path in ipairs(paths) do
    if read(path).since then
      return true
    end
  end
  return false
end

-- For a queue that moves, or waits for a holder. All paths get the same `moved`, or a waiter would later carry it
-- from one to another and restart a stall for nothing.
local function clear(paths)
  for _, path in ipairs(hasStall(paths) and paths or {}) do
    write(path, { moved = call.now(), granted = read(path).granted })
  end
end

-- A newcomer's grant does not show that its ancestors' queues move: a reader is admitted beside a stalled sibling.
function Stall.afterGrant(paths, isNewcomer)
  for _, path in ipairs(paths.locked) do
    if not isNewcomer and Tree.hasDescendants(path) then
      write(path, { moved = call.now(), granted = call.now() })
    end
  end
  clear(isNewcomer and paths.locked or paths)
end

-- Stores what a waiter who keeps its place has found.
function Stall.observe(paths, verdict, isNewcomer)
  if not verdict.stalled then
    return clear(paths)
  end
  local timesOf, inTheWay = readAll(paths), pathsWithWaiters(verdict)
  local newest = newestMove(timesOf, verdict)
  for _, path in ipairs(paths) do
    local times = timesOf[path]
    if isNewcomer and not inTheWay[path] and (times.since or times.moved > 0) then
      -- It is left over from a queue that has gone.
      write(path, { moved = 0, granted = times.granted })
    elseif times.since and times.moved < newest or not times.since and inTheWay[path] then
      write(path, { moved = newest, granted = times.granted, since = call.now() })
    end
  end
end

-- When the asker may pass the waiters in its way, as things stand.
function Stall.due(paths, verdict)
  if not verdict.stalled then
    return math.huge
  end
  local timesOf, since = readAll(paths), 0
  for path in pairs(pathsWithWaiters(verdict)) do
    since = math.max(since, timesOf[path].since or math.huge)
  end
  return since + LONGEST_STALL + STAGGER * math.min(verdict.ahead - 1, STAGGERED_PLACES)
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
      lines[#lines + 1] = verdict.pathOf[waiter] == path and not waiter.isBelow and waiter or nil
    end
    Record.remove(path.record, lines)
  end
  Tree.unlink(paths, verdict.waiters)
  clear(paths)
end

return Stall
