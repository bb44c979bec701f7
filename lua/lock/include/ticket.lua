-- A ticket is one caller's entry in the store, as a waiter or as a holder. This is its line in a record.
--
--   owner       the caller's id
--   token       its place in the order of arrival
--   capacity    how many may hold together, or SHARED
--   held        whether it was granted
--   expiry      when its lease ends, or when a waiter loses its place
--   restsUntil  when its minimum hold ends, or 0
--   commits     a waiter's: 1 if it was overtaken (fences.lua), or 0
--               a holder's: the number of its last commit, counted from 0, or from its fencing token if it was overtaken
--   label       a JSON string

local call = require("store/call")

local Ticket = {}

-- The capacity of a shared ticket. Any other is how many may hold the key together.
Ticket.SHARED = 0
-- How long a waiter keeps its place without asking. It is short enough that the others notice a dead one within 3 s.
Ticket.WAITER_TTL = 2750

local LINE = "^\n(%w+)\t(%d+)\t(%d+)\t(%a)\t(%d+)\t(%d+)\t(%d+)\t([^\n]*)"

-- Returns the ticket whose line starts at `from`, if one does. It also has `from`, and `after` for the next line.
function Ticket.parse(text, from)
  local _, last, owner, token, capacity, state, expiry, restsUntil, commits, label = text:find(LINE, from)
  return last
    and {
      owner = owner,
      token = tonumber(token),
      capacity = tonumber(capacity),
      held = state == "h",
      expiry = tonumber(expiry),
      restsUntil = tonumber(restsUntil),
      commits = tonumber(commits),
      label = label,
      from = from,
      after = last + 1,
    }
end

-- The part of the line that stays the same for as long as the owner has it.
function Ticket.name(ticket)
  return ticket.owner .. "\t" .. call.digits(ticket.token) .. "\t" .. call.digits(ticket.capacity)
end

function Ticket.line(ticket)
  local name, digits = Ticket.name(ticket), call.digits
  local numbers = digits(ticket.expiry) .. "\t" .. digits(ticket.restsUntil) .. "\t" .. digits(ticket.commits)
  return "\n" .. name .. (ticket.held and "\th\t" or "\tw\t") .. numbers .. "\t" .. ticket.label
end

-- A ticket stands in others' way until its lease and its minimum hold are both over.
function Ticket.ends(ticket)
  return math.max(ticket.expiry, ticket.restsUntil)
end

function Ticket.isShared(ticket)
  return ticket.capacity == Ticket.SHARED
end

-- Whether two tickets that overlap can never be held together.
function Ticket.excludes(one, other)
  return Ticket.isShared(one) ~= Ticket.isShared(other) or math.min(one.capacity, other.capacity) == 1
end

return Ticket
