-- Asks for a lock on behalf of a request that must run once. A caller who need not or may not run leaves the queue.
--
-- Keys   result; begun, the request's record; and those of a turn
-- Args   description, of this request; implied, the description of a result that has no record;
--        recordLasts, in ms; and those of a turn
-- Reply  answered, the result | mismatch, the facets that differ | missing, when the work has committed and ended
--        | held, followed by the number of the attempt | queued, followed by 1 if the request is running
--        | busy | ended | revoked

local call = require("call")
local Note = require("note")
local Queue = require("queue")
local Reply = require("reply")
local Request = require("request")
local Tree = require("tree")
local Turn = require("turn")

local paths, caller = Tree.open(), Queue.caller()
local result, found = call.get(call.key("result")), Request.read(call.key("begun"))

-- The note refuses late copies, since the result and the record may be dropped at any time.
local function leaveWith(reply)
  if Note.read() then
    return reply
  end
  local own = Queue.findOn(paths[1], caller)
  if own and own.held then
    -- This may be a late copy, whose caller is at work under that lease.
    Note.leave()
  else
    Queue.remove(paths, caller, { leaveNote = true })
  end
  return reply
end

-- Release 0.2 stores and drops results without a record, so each of the two may be there without the other.
local begun = found and (found.progress == "answered") == (result ~= nil) and found or nil
local description = begun and begun.description
  or result and call.args.implied .. " fingerprint:" .. result:match("^%w*")
local differences = description and Request.differences(call.args.description, description)
if differences then
  return leaveWith({ "mismatch", "=" .. differences })
elseif result then
  return leaveWith({ "answered", "=" .. result })
end

local isRunning = begun and Queue.findLease(paths, { owner = begun.owner, token = 0 })
if begun and begun.progress == "committed" and not isRunning then
  return leaveWith({ "missing" })
end

-- A repeat that finds the queue full needs no ticket to ask for the result again.
local isNewcomer = isRunning and not Note.read() and not Queue.findLive(paths, caller)
if isNewcomer and call.args.intent == "queue" and require("crowd").isFull(paths) then
  local reply = Reply.queued(call.number("maxWaiters") + 1, isRunning.expiry)
  table.insert(reply, "1")
  return reply
end

local turn = Turn.ask(paths, caller)
if turn.queued and isRunning then
  table.insert(turn.reply, "1")
end
if turn.reply then
  return turn.reply
end

local attempt = begun and begun.attempt or 0
if not begun or begun.owner ~= caller.owner or turn.isNewGrant then
  attempt = attempt + 1
  Request.write(call.key("begun"), {
    progress = "running",
    attempt = attempt,
    owner = caller.owner,
    -- The first try's stays, so that a try which is declined leaves the record as it was.
    description = description or call.args.description,
  }, call.args.recordLasts)
else
  -- A repeated grant extends the lease.
  Request.prolong(call.key("begun"), caller.owner, call.args.recordLasts)
end
local reply = Reply.held(turn.ticket)
table.insert(reply, call.digits(attempt))
return reply
