-- Finds, saves and removes one ticket across all the paths that it locks.
-- `who` is a caller or a ticket: it has an `owner`, and a `token` or 0 for any.

local call = require("store/call")
local Record = require("lock/record")
local Tombstone = require("lock/tombstone")
local Tree = require("lock/tree")

local Queue = {}

-- A record that lasts longer than this after its ticket came is not kept as a tombstone.
local LONGEST_TOMBSTONE = 20 * 60000

function Queue.findOn(path, who)
  local ticket = Record.find(path.record, who.owner)
  return ticket and (who.token == 0 or ticket.token == who.token) and ticket or nil
end

-- The ticket, if it is unexpired on every path that it locks.
function Queue.findLive(paths, who)
  local ticket
  for _, path in ipairs(paths.locked) do
    ticket = Queue.findOn(path, who)
    if not ticket or ticket.expiry <= call.now() then
      return nil
    end
  end
  return ticket
end

function Queue.findLease(paths, who)
  local ticket = Queue.findLive(paths, who)
  return ticket and ticket.held and ticket or nil
end

-- Writes the ticket over the line of `owner` in each record, or at its end.
function Queue.saveLines(paths, ticket, owner)
  for _, path in ipairs(paths.locked) do
    Record.save(path.record, ticket, owner)
  end
end

-- Saves a change to a holder's ticket.
function Queue.save(paths, ticket)
  Queue.saveLines(paths, ticket, ticket.owner)
  Tree.link(paths, ticket)
end

-- Never shortens, so that a late copy cannot undo a later renewal or a transfer.
function Queue.extend(paths, ticket, ttl)
  ticket.expiry = math.max(ticket.expiry, call.now() + ttl)
  Queue.save(paths, ticket)
end

-- Gives the ticket, in its place and with its token, a new owner whose lease starts now.
-- `heir` has the `owner`, its `ttl`, the number that its `commits` start above, and perhaps a new `label`.
function Queue.handOver(paths, ticket, heir)
  local previous = ticket.owner
  Tree.unlink(paths.ancestors, { ticket })
  ticket.owner, ticket.commits, ticket.label = heir.owner, heir.commits, heir.label or ticket.label
  ticket.expiry = call.now() + heir.ttl
  Queue.saveLines(paths, ticket, previous)
  Tree.link(paths, ticket)
end

-- One RENAME both deletes a record and writes the tombstone, which keeps an uncontended lock at 8 billed commands.
local function canBecomeTombstone(record, ticket, lasts)
  return tonumber(lasts) <= Tombstone.LASTS
    and Record.hasOnly(record, ticket)
    and Record.expiry(record) - ticket.token / 1000 <= LONGEST_TOMBSTONE
end

-- Removes the ticket, if it is there, and hints the waiters behind it.
-- `how` may have a `holdHint` for those hints, and `withTombstone` where `who` is the caller.
function Queue.remove(paths, who, how)
  local gone
  local needsTombstone = how.withTombstone
  for _, path in ipairs(paths.locked) do
    local ticket = Queue.findOn(path, who)
    if
      ticket
      and needsTombstone
      and ticket.held
      and canBecomeTombstone(path.record, ticket, who.tombstoneLasts)
    then
      Record.moveTo(path.record, who.tombstoneKey)
      needsTombstone = false
    elseif ticket then
      Record.remove(path.record, { ticket })
    end
    if ticket then
      gone = ticket
    end
  end
  if needsTombstone then
    Tombstone.write(who)
  end
  if gone then
    Tree.unlink(paths.ancestors, { gone })
  end
  -- Required late, since an uncontended lock has no use for it, and building a module takes time.
  if gone and not Tree.isVacant(paths) then
    require("lock/hints").afterRemoval(paths, gone, how.holdHint)
  end
end

-- As `Queue.remove`, but unless `how` has `dropMinHold`, the ticket stays for the rest of its minimum hold.
function Queue.release(paths, who, how)
  local ticket = Queue.findOn(paths[1], who)
  if how.dropMinHold or not ticket or ticket.restsUntil == 0 or ticket.restsUntil <= call.now() then
    return Queue.remove(paths, who, how)
  end
  ticket.expiry = 0
  for _, path in ipairs(paths.locked) do
    -- Writing it where it has been lost would put it at the end of that queue, as a holder.
    if not Queue.findOn(path, who) then
      return Queue.remove(paths, who, how)
    end
  end
  Queue.save(paths, ticket)
  if how.withTombstone then
    Tombstone.write(who)
  end
end

return Queue
