-- Whom to wake when a ticket is removed. A hint never grants, and may be lost. src/core/lock/wait/hints.ts reads it.
--
--   0                      ask now
--   1                      one is still ahead
--   1 steady|uneven <ms>   the same, with how long the last holder took, and whether that was like the one before
--   1 begun                the lease of the one ahead has begun
--   echo                   hints arrive

local call = require("store/call")
local Record = require("lock/record")
local Ticket = require("lock/ticket")
local Tree = require("lock/tree")

local Hints = {}

-- So many of a related path's tickets are looked at for one that still blocks. A needless hint does no harm.
local SAMPLE = 8

-- A store may refuse to publish.
function Hints.send(owner, message)
  redis.pcall("PUBLISH", "lockstile:" .. owner, message)
end

local function nextWaiter(record, previous)
  return Record.seek(record, { held = false }, previous)
end

-- Returns the waiting readers at the front of a record, and the ticket after them.
local function readersAtFront(record)
  local readers = {}
  for waiter in Record.walk(record, nextWaiter) do
    if not Ticket.isShared(waiter) then
      return readers, waiter
    end
    readers[#readers + 1] = waiter
  end
  return readers
end

-- Returns the waiters that have room in a record now and had none beside `gone`, and the ticket after them.
local function nextInLine(path, gone)
  local record = path.record
  if not nextWaiter(record) then
    return {}
  end

  local admitted, place, room = {}, 0, math.huge
  for ticket in Record.walk(record) do
    place = place + 1
    room = math.min(room, ticket.capacity)
    if place == 1 and Ticket.isShared(ticket) then
      if Ticket.isShared(gone) then
        return {}
      end
      return readersAtFront(record)
    elseif place > room then
      return admitted, ticket
    end
    local hadRoom = path.locked and place < math.min(room, gone.capacity)
    admitted[#admitted + 1] = not ticket.held and not hadRoom and ticket or nil
  end
  return admitted
end

local function addFront(tickets, record)
  local wanted = #tickets + SAMPLE
  for ticket in Record.walk(record) do
    tickets[#tickets + 1] = Ticket.ends(ticket) > call.now() and ticket or nil
    if #tickets == wanted then
      break
    end
  end
  return tickets
end

local function addAncestors(tickets, paths, path)
  for _, other in ipairs(paths) do
    if not Record.isEmpty(other.record) and Tree.isAbove(other, path) then
      addFront(tickets, other.record)
    end
  end
  return tickets
end

local function isHelped(waiter, gone, others)
  for _, other in ipairs(others) do
    if other.token < waiter.token and Ticket.excludes(other, waiter) then
      return false
    end
  end
  return waiter.token > gone.token and not (Ticket.isShared(waiter) and Ticket.isShared(gone))
end

local function collectOnPath(hints, paths, path, gone, holdHint)
  local admitted, following = nextInLine(path, gone)
  local relatives = #admitted > 0 and addAncestors(Tree.descendants(path, { most = SAMPLE }), paths, path)
  local wakesSomebody = false
  for _, waiter in ipairs(admitted) do
    if isHelped(waiter, gone, relatives) then
      hints[waiter.owner] = hints[waiter.owner] or "0"
      wakesSomebody = true
    end
  end
  -- The one who is now next learns so, and can have an ask on its way when the lock is free.
  if wakesSomebody and following and not following.held and not Ticket.isShared(following) then
    hints[following.owner] = holdHint and "1 " .. holdHint or "1"
  end
end

local function collectBelow(hints, paths, path, gone)
  -- No waiter ends later, so most holders are left out, however many there are.
  local descendants = Tree.descendants(path, { endsBy = call.now() + Ticket.WAITER_TTL + 1 })
  local above = #descendants > 0 and addAncestors(addFront({}, path.record), paths, path)
  for _, below in ipairs(descendants) do
    if not below.held and not below.behindSibling and isHelped(below, gone, above) then
      hints[below.owner] = hints[below.owner] or "0"
    end
  end
end

-- Hints the waiters that `gone` stood in the way of. `holdHint` is passed on to the one who is then next.
function Hints.afterRemoval(paths, gone, holdHint)
  local hints = {}
  for _, path in ipairs(paths) do
    collectOnPath(hints, paths, path, gone, holdHint)
    if path.locked then
      collectBelow(hints, paths, path, gone)
    end
  end
  for owner, message in pairs(hints) do
    Hints.send(owner, message)
  end
end

-- Tells the waiter behind a new holder that the lease before its own has begun.
function Hints.afterGrant(paths)
  local waiter = nextWaiter(paths[1].record)
  if waiter and not Ticket.isShared(waiter) then
    Hints.send(waiter.owner, "1 begun")
  end
end

return Hints
