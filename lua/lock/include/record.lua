-- A record is one path's tickets in order of arrival, as text. Only this module knows offsets in it.
-- A long queue is searched as plain text and changed in place, not parsed.

local call = require("store/call")
local Ticket = require("lock/ticket")
local Tombstone = require("lock/tombstone")

local Record = {}

-- The last line is the format and 13 digits of expiry. Coming last, it lets the first ticket be cut off.
local EMPTY = "\n1\t0000000000000"
local FORMAT = "\n1\t"
local EXPIRY_DIGITS = 13
-- Added to the expiry of a record that is written anew, so that the next writes fit in place.
local SPARE_TIME = 5000
-- Covers the owner, token and capacity that stand before a line's state.
local LONGEST_NAME = 128
local SHORTEST_LINE = 48
-- Waiters that are counted one by one, before the rest is estimated from its length.
local COUNTED = 64
local STUCK = "a search of a lock record does not advance"

function Record.open(key)
  local text = call.get(key) or EMPTY
  if text ~= EMPTY and text:sub(-#EMPTY, -EXPIRY_DIGITS - 1) ~= FORMAT then
    error("unknown lock record format")
  end
  return { key = key, text = text, patch = nil, sought = nil }
end

-- A change made in place is copied into the text only if somebody reads it again.
local function textOf(record)
  local patch = record.patch
  if patch then
    record.text = record.text:sub(1, patch.from - 1)
      .. patch.text
      .. record.text:sub(patch.from + #patch.text)
    record.patch = nil
  end
  return record.text
end

local function replace(record, text)
  record.text, record.patch, record.sought = text, nil, nil
  if #text == #EMPTY then
    record.text = EMPTY
    call.delete(record.key)
  else
    call.set(record.key, text, "PXAT", text:sub(-EXPIRY_DIGITS))
  end
end

function Record.isEmpty(record)
  return #textOf(record) == #EMPTY
end

function Record.size(record)
  return #textOf(record)
end

function Record.expiry(record)
  return tonumber(textOf(record):sub(-EXPIRY_DIGITS))
end

-- The ticket after `previous`, or the first.
function Record.next(record, previous)
  local text, from = textOf(record), previous and previous.after or 1
  local ticket = Ticket.parse(text, from)
  if not ticket and from ~= #text - #EMPTY + 1 then
    error("unreadable line in a lock record")
  end
  return ticket
end

-- For a `for` loop: all tickets in order, or those that `step(record, previous)` picks. Each must lie behind the one
-- before it, so the walk ends.
function Record.walk(record, step)
  return function(_, previous)
    local ticket = (step or Record.next)(record, previous)
    if ticket and previous and ticket.from <= previous.from then
      error(STUCK)
    end
    return ticket or nil
  end
end

-- A step for `Record.walk`, which picks the tickets whose owner ids start with the tag.
function Record.withTag(tag)
  return function(record, previous)
    local from = textOf(record):find("\n" .. tag, previous and previous.after or 1, true)
    return from and Ticket.parse(record.text, from)
  end
end

-- Remembers its last answer until the record is written, so whoever changes that ticket must save or remove it.
function Record.find(record, owner)
  if Record.isEmpty(record) then
    return nil
  end
  if not record.sought or record.sought.owner ~= owner then
    local from = textOf(record):find("\n" .. owner .. "\t", 1, true)
    record.sought = { owner = owner, ticket = from and Ticket.parse(record.text, from) }
  end
  return record.sought.ticket
end

local function ticketAround(text, at)
  local from = math.max(1, at - LONGEST_NAME)
  return Ticket.parse(text, from - 1 + text:sub(from, at):match("^.*()\n"))
end

function Record.findByToken(record, token)
  local at = textOf(record):find("\t" .. call.digits(token) .. "\t", 1, true)
  local ticket = at and ticketAround(record.text, at)
  return ticket and ticket.token == token and ticket or nil
end

local function isSharedAt(text, stateAt)
  return text:sub(stateAt - 3, stateAt - 1) == "\t0\t"
end

-- The offset of the next state field with this letter. Searching by the letter passes over most of the text.
local function findState(text, letter, from, skipShared)
  for _ = 1, #text do
    local at = text:find(letter .. "\t", from, true)
    if not at or text:sub(at - 1, at - 1) == "\t" and not (skipShared and isSharedAt(text, at)) then
      return at
    end
    from = at + 2
  end
  error(STUCK)
end

-- The next holder or waiter after `previous`. `query` has `held`, and `skipShared` to pass over shared tickets.
function Record.seek(record, query, previous)
  local text = textOf(record)
  local at = findState(text, query.held and "h" or "w", previous and previous.after or 1, query.skipShared)
  return at and ticketAround(text, at)
end

-- About how many waiters stand before the owner's ticket, or in all where it has none.
function Record.waitersBefore(record, owner, skipShared)
  local text, own = textOf(record), Record.find(record, owner)
  local stop = own and own.from or #text
  local first = findState(text, "w", 1)
  local at, count = first, 0
  for _ = 1, COUNTED do
    if not at or at >= stop then
      break
    end
    count = count + (skipShared and isSharedAt(text, at) and 0 or 1)
    at = findState(text, "w", at + 2)
  end
  return at and at < stop and count * (stop - first) / (at - first) or count
end

-- Whether it is long enough for this many tickets.
function Record.mayHave(record, count)
  return Record.size(record) >= count * SHORTEST_LINE
end

-- Counts only for as long as the rest of the text has room for the waiters that are missing.
function Record.hasWaiters(record, count)
  local text, at = textOf(record), -1
  for missing = count, 1, -1 do
    if not at or #text - at < (missing - 1) * SHORTEST_LINE then
      return false
    end
    at = findState(text, "w", at + 2)
  end
  return at ~= nil
end

-- Writes the ticket over the line of `owner`, or at the end of the queue.
function Record.save(record, ticket, owner)
  local text, old, line = textOf(record), Record.find(record, owner), Ticket.line(ticket)
  local from = old and old.from or #text - #EMPTY + 1
  local after = old and old.after or from
  -- The record may become its last owner's tombstone, and must then last as long as one.
  local needed = math.max(Ticket.ends(ticket), call.now() + Tombstone.LASTS)

  local lasts = Record.expiry(record)
  if lasts >= needed and (not old or after - from == #line) and not call.isShortOfMemory then
    record.patch = { from = from, text = old and line or line .. text:sub(from) }
    record.sought = nil
    redis.call("SETRANGE", record.key, call.digits(from - 1), record.patch.text)
  else
    local expiry = string.format("%013.0f", math.max(lasts, needed + SPARE_TIME))
    replace(record, text:sub(1, from - 1) .. line .. text:sub(after, -EXPIRY_DIGITS - 1) .. expiry)
  end
end

-- Removes tickets that were read from the record as it now stands, given in their order.
function Record.remove(record, tickets)
  local text, kept, from = textOf(record), {}, 1
  for _, ticket in ipairs(tickets) do
    if ticket.from > from then
      kept[#kept + 1] = text:sub(from, ticket.from - 1)
    end
    from = ticket.after
  end
  if from > 1 then
    kept[#kept + 1] = text:sub(from)
    replace(record, #kept == 1 and kept[1] or call.join(kept))
  end
end

function Record.hasOnly(record, ticket)
  return ticket.after - ticket.from + #EMPTY == #textOf(record)
end

-- Empties the record by giving it another key, which keeps its expiry.
function Record.moveTo(record, key)
  redis.call("RENAME", record.key, key)
  record.text, record.patch, record.sought = EMPTY, nil, nil
end

-- Removes the tickets that have ended.
function Record.sweep(record)
  local dead = {}
  for ticket in Record.walk(record) do
    dead[#dead + 1] = Ticket.ends(ticket) <= call.now() and ticket or nil
  end
  Record.remove(record, dead)
end

return Record
