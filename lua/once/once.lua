-- Asks for a lock on behalf of a request that must run once. A caller who need not or may not run is withdrawn.
--
-- Takes  caller, paths, terms and reads, from lock/include/params.lua
-- Keys   result       the request's stored result
--        begun        the request's record (include/request.lua)
-- Args   description  this request's
--        implied      the description of a result that has no record
--        keep         how long the record lasts after the lease
--        recordLasts  the least that it lasts while the work runs
-- Reply  answered     the result
--        mismatch     the facets in which the stored request differs
--        missing      the work has committed, and ended without a result
--        held         as in acquire.lua, then the number of the attempt
--        queued       as in acquire.lua, then 1 if the request is running
--        busy         the ticket in the way, if any: the caller may not wait, or has withdrawn
--        ended        a late copy, whose ticket has ended
--        revoked      a late copy, whose ticket was released by force

local call = require("store/call")
local Ask = require("lock/ask")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")
local Request = require("once/request")
local Tombstone = require("lock/tombstone")

local paths, caller, terms = Params.paths(), Params.caller(), Params.terms()
local result, found = call.get(call.keys.result), Request.read(call.keys.begun)

-- The tombstone refuses late copies, since the result and the record may be dropped at any time.
local function withdrawWith(reply)
  if Tombstone.read(caller) then
    return reply
  end
  local own = Queue.findOn(paths[1], caller)
  if own and own.held then
    -- This may be a late copy, whose caller is at work under that lease.
    Tombstone.write(caller)
  else
    Queue.remove(paths, caller, { withTombstone = true })
  end
  return reply
end

-- A transaction's result has no record, nor has one that release 0.2 stored. And either of the two may be evicted.
local begun = found and (found.progress == "answered") == (result ~= nil) and found or nil
local description = begun and begun.description
  or result and call.args.implied .. " fingerprint:" .. result:match("^%w*")
local differences = description and Request.differences(call.args.description, description)
if differences then
  return withdrawWith({ "mismatch", "=" .. differences })
elseif result then
  return withdrawWith({ "answered", "=" .. result })
end

local runner = begun and Queue.findLease(paths, { owner = begun.owner, token = 0 })
if begun and begun.progress == "committed" and not runner then
  return withdrawWith({ "missing" })
end

-- A repeat that finds the queue full needs no ticket to ask for the result again.
local isNewRepeat = runner and not Tombstone.read(caller) and not Queue.findLive(paths, caller)
if isNewRepeat and terms.intent == "queue" and require("lock/crowd").isFull(paths, terms.maxWaiters) then
  local reply = Reply.queued(terms.maxWaiters + 1, runner.expiry)
  table.insert(reply, "1")
  return reply
end

local outcome, ticket, reply = Ask.run(paths, caller, terms)
if outcome == "queued" and runner then
  table.insert(reply, "1")
end
if reply then
  return reply
end

local attempt = begun and begun.attempt or 0
local keep, recordLasts = call.number("keep"), call.number("recordLasts")
if outcome == "grantedBefore" and begun and begun.owner == caller.owner then
  Request.prolong(call.keys.begun, ticket, keep, recordLasts)
else
  attempt = attempt + 1
  local request = {
    progress = "running",
    attempt = attempt,
    owner = caller.owner,
    -- The first try's stays, so that a try which is declined does not change the record.
    description = description or call.args.description,
  }
  Request.beginTry(call.keys.begun, request, ticket, keep, recordLasts)
end
reply = Reply.held(ticket, Params.reads())
table.insert(reply, call.digits(attempt))
return reply
