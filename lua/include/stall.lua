-- Ends a stall that feeds itself: waiters who die before their turn keep a free key from those behind them, who
-- then die in turn. A path's stall note says since when only waiters have been in the way there.
--
-- A note is "<moved> <granted> <since>". `moved` is when a holder was last seen to matter there, which also takes
-- `since` away. `granted` is when a waiter last got the path itself, which the queues below it need to know.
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
  local moved, granted, since = (call.get(path.stall) or ""):match("^(%d+) (%d+) ?(%d*)$")
  return { moved = tonumber(moved or 0), granted = tonumber(granted or 0), since = tonumber(since or "") }
end

local function write(path, note)
  local since = note.since and " " .. call.digits(note.since) or ""
  call.set(path.stall, call.digits(note.moved) .. " " .. call.digits(note.granted) .. since, "PX", NOTE_LASTS)
end

-- By path. A grant cannot reach the notes below it, so it ends their stalls here.
local function readAll(paths)
  local notes = {}
  for _, path in ipairs(paths) do
    notes[path] = read(path)
  end
  for _, above in ipairs(paths) do
    local granted = notes[above].granted
    for _, path in ipairs(granted > 0 and paths or {}) do
      local note = notes[path]
      if note.since and note.since <= granted and Tree.isAbove(above, path) then
        note.moved, note.since = granted, nil
      end
    end
  end
  return notes
end

local function pathsWithWaiters(verdict)
  local set = {}
  for _, waiter in ipairs(verdict.waiters) do
    set[waiter.path] = true
  end
  return set
end

-- A note that was cleared before all these waiters came tells of a queue that has gone. A token is a time of arrival.
local function newestMove(notes, waiters)
  local newest = 0
  for _, waiter in ipairs(waiters) do
    local note = notes[waiter.path]
    if note.since or note.moved >= math.floor(waiter.token / 1000) then
      newest = math.max(newest, note.moved)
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

-- The queue moves, or waits for a holder. All paths get the time, or later it would be news from one to another.
local function clear(paths)
  for _, path in ipairs(hasStall(paths) and paths or {}) do
    write(path, { moved = call.now(), granted = read(path).granted })
  end
end

-- A newcomer who walks in, as a reader can beside a stalled sibling, shows nothing of its ancestors' queues.
function Stall.noteGrant(paths, isNewcomer)
  for _, path in ipairs(paths.locked) do
    if not isNewcomer and Tree.hasDescendants(path) then
      write(path, { moved = call.now(), granted = call.now() })
    end
  end
  clear(isNewcomer and paths.locked or paths)
end

-- Notes what a waiter who keeps its place has found.
function Stall.observe(paths, verdict, isNewcomer)
  if not verdict.stalled then
    return clear(paths)
  end
  local notes, inTheWay = readAll(paths), pathsWithWaiters(verdict)
  local newest = newestMove(notes, verdict.waiters)
  for _, path in ipairs(paths) do
    local note = notes[path]
    if isNewcomer and not inTheWay[path] and (note.since or note.moved > 0) then
      -- It is left over from a queue that has gone.
      write(path, { moved = 0, granted = note.granted })
    elseif note.since and note.moved < newest or not note.since and inTheWay[path] then
      write(path, { moved = newest, granted = note.granted, since = call.now() })
    end
  end
end

-- When the asker may pass the waiters in its way, as things stand.
function Stall.due(paths, verdict)
  if not verdict.stalled then
    return math.huge
  end
  local notes, since = readAll(paths), 0
  for path in pairs(pathsWithWaiters(verdict)) do
    since = math.max(since, notes[path].since or math.huge)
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
  clear(paths)
end

return Stall
