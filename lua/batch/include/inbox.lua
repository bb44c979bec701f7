-- The inputs that wait for a batch. Their callers, the followers, have no ticket: one leader queues for them all.
--
-- The inputs are a sorted set, scored by their numbers. An entry is "<number> <lapsesAt> <deadline> <owner> <input>".
-- One string has the rest:
--
--   first, last     the numbers that it has given out lie above `first`. They start from the clock, so none comes twice
--   from, upTo      the last grant took those above `from`, up to `upTo`. Lower ones were taken before
--   takenAt, taker  when that was, and its owner
--   count, bytes    of the entries that wait
--   leader          the owner who last queued for them, with `leaderWaitEnds` and `leaderDeadline`
--   savedAt         when it was last written
--
-- A caller's `limits` are those of limits.lua.

local call = require("store/call")
local Record = require("lock/record")
local Ticket = require("lock/ticket")
local Tombstone = require("lock/tombstone")

local Inbox = {}

local NOBODY = "-"
-- Upstash stores at most 100 MB in a key.
local MOST_BYTES = 50000000
-- In a longer wait, a follower shows this often that it lives. Its entry lasts twice as long.
local RENEWED_EVERY = 30000
-- Entries are fetched so many at a time, so that few are loaded in vain where a batch is cut short.
local PAGE = 64
local LONGEST_HEAD = 64

-- `keys` has those of the `entries` and of the `state`, and `record` is that of the first key that the batch locks.
-- An inbox without a `last` is not there.
function Inbox.open(keys, record)
  local first, last, from, upTo, takenAt, taker, count, bytes, leader, waitEnds, deadline, savedAt =
    unpack(call.split(call.get(keys.state) or "", " "))
  if not last then
    return { keys = keys, record = record, count = 0, bytes = 0, taker = NOBODY, leader = NOBODY }
  end
  return {
    keys = keys,
    record = record,
    first = tonumber(first),
    last = tonumber(last),
    from = tonumber(from),
    upTo = tonumber(upTo),
    takenAt = tonumber(takenAt),
    taker = taker,
    count = tonumber(count),
    bytes = tonumber(bytes),
    leader = leader,
    leaderWaitEnds = tonumber(waitEnds),
    leaderDeadline = tonumber(deadline),
    savedAt = tonumber(savedAt),
  }
end

local function save(inbox)
  local state = string.format(
    "%.0f %.0f %.0f %.0f %.0f %s %.0f %.0f %s %.0f %.0f %.0f ",
    inbox.first,
    inbox.last,
    inbox.from,
    inbox.upTo,
    inbox.takenAt,
    inbox.taker,
    math.max(0, inbox.count),
    math.max(0, inbox.bytes),
    inbox.leader,
    inbox.leaderWaitEnds,
    inbox.leaderDeadline,
    call.now()
  )
  call.set(inbox.keys.state, state, "PX", call.digits(Tombstone.LASTS))
end

local function saveAndProlong(inbox)
  redis.call("PEXPIRE", inbox.keys.entries, call.digits(Tombstone.LASTS))
  save(inbox)
end

local function hasTicket(inbox, owner, isHeld)
  local ticket = owner ~= NOBODY and Record.find(inbox.record, owner)
  return ticket and ticket.held == isHeld and ticket.expiry > call.now()
end

function Inbox.hasLeader(inbox)
  return hasTicket(inbox, inbox.leader, false)
end

function Inbox.setLeader(inbox, owner, limits)
  if not inbox.last then
    local start = call.microseconds()
    inbox.first, inbox.last, inbox.from, inbox.upTo, inbox.takenAt = start, start, start, start, 0
  end
  inbox.leader, inbox.leaderWaitEnds, inbox.leaderDeadline = owner, limits.waitEnds, limits.deadline
  save(inbox)
end

-- A holder who runs out of time fails its batch, so it takes along only those who have little more.
local function mayTake(holderDeadline, deadline, maxHold)
  local mostTimeLeft = 2 * (holderDeadline - call.now())
  return mostTimeLeft >= maxHold or deadline - call.now() <= mostTimeLeft
end

-- What has become of the entry with this number: "waiting"; "taken" by a holder who is at work; "orphaned", so that no
-- answer can come any more; or "forgotten", where the inbox is not the one that gave the number out.
function Inbox.fateOf(inbox, number)
  if not inbox.last or number <= inbox.first or number > inbox.last then
    return "forgotten"
  elseif number > inbox.upTo then
    return "waiting"
  elseif number <= inbox.from or not hasTicket(inbox, inbox.taker, true) then
    return "orphaned"
  end
  if call.now() > inbox.savedAt + RENEWED_EVERY then
    saveAndProlong(inbox)
  end
  return "taken"
end

-- About where an entry stands among those that wait, or where a new one would.
function Inbox.placeOf(inbox, number)
  return math.min(number and number - inbox.upTo or math.huge, inbox.count + 1)
end

-- For the caller of the entry with this number, or for a newcomer.
function Inbox.shouldFollow(inbox, number, limits)
  -- An impatient leader would take the batch's place in the queue with it when it leaves.
  local hasFitLeader = Inbox.hasLeader(inbox)
    and limits.waitEnds - call.now() <= 2 * (inbox.leaderWaitEnds - call.now())
    and mayTake(inbox.leaderDeadline, limits.deadline, limits.maxHold)
  -- While a batch runs, one of those whom the next will serve has time to step forward.
  return hasFitLeader or Inbox.placeOf(inbox, number) > limits.maxSize and hasTicket(inbox, inbox.taker, true)
end

function Inbox.hasRoom(inbox, input, mostWaiting)
  return inbox.count + 1 < mostWaiting and inbox.bytes + #input <= MOST_BYTES
end

-- Past its wait, so that the follower's last ask still finds the entry waiting, and hears that it was not served.
local function lapseOf(limits)
  return math.min(limits.waitEnds, call.now() + 2 * RENEWED_EVERY) + Ticket.WAITER_TTL
end

local function store(inbox, entry, rest)
  local number = call.digits(entry.number)
  local member = number .. " " .. call.digits(entry.lapsesAt) .. " " .. rest
  redis.call("ZADD", inbox.keys.entries, number, member)
  return #member
end

local function fetch(inbox, number)
  local digits = call.digits(number)
  return redis.call("ZRANGEBYSCORE", inbox.keys.entries, digits, digits)[1]
end

-- Returns the entry: its `number`, when it lapses, and its `bytes`.
function Inbox.add(inbox, owner, input, limits)
  local entry = { number = inbox.last + 1, lapsesAt = lapseOf(limits) }
  entry.bytes = store(inbox, entry, call.digits(limits.deadline) .. " " .. owner .. " " .. input)
  inbox.last, inbox.count, inbox.bytes = entry.number, inbox.count + 1, inbox.bytes + entry.bytes
  saveAndProlong(inbox)
  return entry
end

-- Returns whether the entry was about to lapse within its follower's wait, and now lasts longer.
function Inbox.renew(inbox, entry, limits)
  if entry.lapsesAt >= math.min(limits.waitEnds, call.now() + RENEWED_EVERY) then
    return false
  end
  local member = fetch(inbox, entry.number)
  entry.lapsesAt = lapseOf(limits)
  if member then
    redis.call("ZREM", inbox.keys.entries, member)
    store(inbox, entry, member:sub(member:sub(1, LONGEST_HEAD):match("^%d+ %d+ ()")))
  end
  saveAndProlong(inbox)
  return true
end

function Inbox.isOwn(inbox, number, owner)
  local member = fetch(inbox, number)
  return member and member:match("^%d+ %d+ %d+ (%S+)") == owner
end

function Inbox.remove(inbox, entry)
  local number = call.digits(entry.number)
  if redis.call("ZREMRANGEBYSCORE", inbox.keys.entries, number, number) > 0 then
    inbox.count, inbox.bytes = inbox.count - 1, inbox.bytes - entry.bytes
    save(inbox)
  end
end

-- Goes through the entries above `from` and up to `upTo`, until `fits(entry, taken)` refuses one. Returns those that had
-- not lapsed at `takenAt`, and the number of the one that was refused.
local function collect(inbox, upTo, fits)
  local taken, after = {}, inbox.from
  for _ = 0, (upTo - after) / PAGE do
    local page = redis.call(
      "ZRANGEBYSCORE",
      inbox.keys.entries,
      call.digits(after + 1),
      call.digits(upTo),
      "LIMIT",
      "0",
      call.digits(PAGE)
    )
    for _, member in ipairs(page) do
      local number, lapsesAt, deadline = member:sub(1, LONGEST_HEAD):match("^(%d+) (%d+) (%d+)")
      local entry =
        { isLive = tonumber(lapsesAt) > inbox.takenAt, deadline = tonumber(deadline), bytes = #member }
      after = tonumber(number)
      if fits and not fits(entry, taken) then
        return taken, after
      end
      taken[#taken + 1] = entry.isLive and member or nil
    end
    if #page < PAGE then
      break
    end
  end
  return taken
end

-- For a new grant: drops the entries of the batch before, and takes the next, up to the first that does not fit.
function Inbox.take(inbox, owner, limits, maxBytes)
  if not inbox.last or inbox.from == inbox.last then
    return {}
  elseif inbox.from < inbox.upTo then
    redis.call("ZREMRANGEBYSCORE", inbox.keys.entries, "-inf", call.digits(inbox.upTo))
  end
  inbox.from, inbox.takenAt, inbox.taker = inbox.upTo, call.now(), owner

  local count, bytes = 0, 0
  local function fits(entry, taken)
    local isTooMuch = #taken + 1 >= limits.maxSize or count > 0 and bytes + entry.bytes > maxBytes
    if isTooMuch or entry.isLive and not mayTake(limits.deadline, entry.deadline, limits.maxHold) then
      return false
    end
    count = count + 1
    bytes = bytes + entry.bytes
    return true
  end
  local taken, refused = collect(inbox, inbox.last, fits)
  if refused then
    inbox.upTo, inbox.count, inbox.bytes = refused - 1, inbox.count - count, inbox.bytes - bytes
  else
    inbox.upTo, inbox.count, inbox.bytes = inbox.last, 0, 0
  end
  save(inbox)
  return taken
end

-- For a grant that is sent again. Returns what `Inbox.take` did, since either reply may be the one that counts.
function Inbox.recall(inbox, owner)
  local taken = inbox.taker == owner and collect(inbox, inbox.upTo)
  return taken or {}
end

return Inbox
