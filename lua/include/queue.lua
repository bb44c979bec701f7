-- Finds, saves and removes one ticket across all the paths that it locks.

local call = require("call")
local Note = require("note")
local Record = require("record")
local Tree = require("tree")

local Queue = {}

-- A record that lasts longer than this after its ticket came is not kept as a note.
local LONGEST_NOTE = 20 * 60000

-- Whose ticket a request is about. The token is 0 until the client has seen it.
function Queue.caller()
  return { owner = call.args.owner, token = call.number("token") }
end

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

-- Returns whether the ticket's ancestors all knew it already.
function Queue.save(paths, ticket)
  for _, path in ipairs(paths.locked) do
    Record.save(path.record, ticket, ticket.owner)
  end
  return Tree.link(paths, ticket)
end

-- Never shortens, so that a late copy cannot undo a later renewal or a transfer.
function Queue.extend(paths, ticket, ttl)
  ticket.expiry = math.max(ticket.expiry, call.now() + ttl)
  Queue.save(paths, ticket)
end

-- Gives the ticket, in its place and with its token, a new owner whose lease starts now.
function Queue.handOver(paths, ticket, heir)
  local previous = ticket.owner
  Tree.unlink(paths.ancestors, { ticket })
  ticket.owner, ticket.commits, ticket.label = heir.owner, heir.commits, heir.label or ticket.label
  ticket.expiry = call.now() + heir.ttl
  for _, path in ipairs(paths.locked) do
    Record.save(path.record, ticket, previous)
  end
  Tree.link(paths, ticket)
end

-- One RENAME both deletes a record and leaves the note, which keeps an uncontended lock at 8 billed commands.
local function canBecomeNote(record, ticket)
  return call.number("keepNote") <= Note.LASTS
    and Record.hasOnly(record, ticket)
    and Record.expiry(record) - ticket.token / 1000 <= LONGEST_NOTE
end

-- `how` may have `leaveNote`, and a `hold` for the hints. Returns the ticket that was there, if any.
function Queue.remove(paths, who, how)
  local gone
  local needsNote = how.leaveNote
  for _, path in ipairs(paths.locked) do
    local ticket = Queue.findOn(path, who)
    if ticket and needsNote and ticket.held and canBecomeNote(path.record, ticket) then
      Record.moveTo(path.record, call.key("cancelled"))
      needsNote = false
    elseif ticket then
      Record.remove(path.record, { ticket })
    end
    if ticket then
      gone = ticket
    end
  end
  if needsNote then
    Note.leave()
  end
  if gone then
    Tree.unlink(paths.ancestors, { gone })
  end
  -- Required late, since an uncontended lock has no use for it, and building a module takes time.
  if gone and not Tree.isVacant(paths) then
    require("hints").afterLeaving(paths, gone, how.hold)
  end
  return gone
end

-- Ends a lease. Unless `how` has `dropMinHold`, the ticket stays for what is left of its minimum hold.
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
  if how.leaveNote then
    Note.leave()
  end
end

return Queue
