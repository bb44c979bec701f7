-- The part of a turn that is needed only where others have tickets too.
--
-- Keys  full, for each path that is locked: the note "<waiters> <size>" that its record had at least so many at that size
-- Args  maxWaiters; echo, to prove that hints arrive

local call = require("call")
local Admission = require("admission")
local Record = require("record")
local Reply = require("reply")
local Stall = require("stall")

local Crowd = {}

-- A longer record takes too long to count and to sweep for each of the callers that a rush brings.
local LONG_RECORD = 16384
local FULL_NOTE_LASTS = "1000"

local function hasLiveWaiters(record, count)
  if not Record.hasWaiters(record, count) then
    return false
  end
  Record.sweep(record)
  return Record.hasWaiters(record, count)
end

-- While its note lasts, a record is not swept again, and is counted again only if it has shrunk.
local function isLongRecordFull(record, noteKey, most)
  local waiters, size = (call.get(noteKey) or ""):match("^(%d+) (%d+)$")
  if waiters and tonumber(waiters) >= most and Record.size(record) >= tonumber(size) then
    return true
  elseif not (waiters and Record.hasWaiters or hasLiveWaiters)(record, most) then
    return false
  end
  local note = call.digits(most) .. " " .. call.digits(Record.size(record))
  if waiters then
    call.set(noteKey, note, "XX", "KEEPTTL")
  else
    call.set(noteKey, note, "PX", FULL_NOTE_LASTS)
  end
  return true
end

function Crowd.isFull(paths)
  local most = call.number("maxWaiters")
  for index, path in ipairs(paths.locked) do
    local record = path.record
    if Record.size(record) < LONG_RECORD then
      if hasLiveWaiters(record, most) then
        return true
      end
    elseif Record.mayHave(record, most) and isLongRecordFull(record, call.keys.full[index], most) then
      return true
    end
  end
  return false
end

-- Returns why the ticket must wait, if it must, after passing the waiters of a queue that has stalled.
function Crowd.judge(paths, ticket)
  local verdict = Admission.refuse(paths, ticket)
  if verdict and Stall.due(paths, verdict) <= call.now() then
    -- A sweep during the scan would move the lines that are to be dropped.
    for _, path in ipairs(paths.locked) do
      Record.sweep(path.record)
    end
    verdict = Admission.refuse(paths, ticket, true)
    if verdict and Stall.due(paths, verdict) <= call.now() then
      Stall.pass(paths, verdict)
      return nil
    end
  end
  return verdict
end

-- Returns the reply for a waiter who keeps its place.
function Crowd.keepWaiting(paths, caller, verdict, isNewcomer)
  Stall.observe(paths, verdict, isNewcomer)
  if call.flag("echo") then
    require("hints").send(caller.owner, "echo")
  end
  local askBy = verdict.soonestEnd
  if Stall.isNearFront(verdict) then
    askBy = math.min(askBy, Stall.due(paths, verdict))
  end
  return Reply.queued(verdict.ahead, askBy)
end

return Crowd
