-- The part of an ask that is needed only where others have tickets too.

local call = require("store/call")
local Admission = require("lock/admission")
local Record = require("lock/record")
local Reply = require("lock/reply")
local Stall = require("lock/stall")

local Crowd = {}

-- A longer record takes too long to count and to sweep for each of the callers that a rush brings.
local LONG_RECORD = 16384
local COUNT_LASTS = "1000"

local function hasLiveWaiters(record, count)
  if not Record.hasWaiters(record, count) then
    return false
  end
  Record.sweep(record)
  return Record.hasWaiters(record, count)
end

-- The key keeps the last count, "<waiters> <size>": the record had at least so many waiters at that size.
-- While that lasts, the record is not swept again, and is counted again only if it has shrunk.
local function isLongRecordFull(record, countKey, most)
  local waiters, size = (call.get(countKey) or ""):match("^(%d+) (%d+)$")
  if waiters and tonumber(waiters) >= most and Record.size(record) >= tonumber(size) then
    return true
  elseif not (waiters and Record.hasWaiters or hasLiveWaiters)(record, most) then
    return false
  end
  local count = call.digits(most) .. " " .. call.digits(Record.size(record))
  if waiters then
    call.set(countKey, count, "XX", "KEEPTTL")
  else
    call.set(countKey, count, "PX", COUNT_LASTS)
  end
  return true
end

-- Whether one of the locked paths has `most` waiters already.
function Crowd.isFull(paths, most)
  for _, path in ipairs(paths.locked) do
    local record = path.record
    if Record.size(record) < LONG_RECORD then
      if hasLiveWaiters(record, most) then
        return true
      end
    elseif Record.mayHave(record, most) and isLongRecordFull(record, path.full, most) then
      return true
    end
  end
  return false
end

-- Returns as `Admission.judge` does. Where the queue has stalled for long enough, it drops the waiters in the way, and
-- so admits the ticket.
function Crowd.judgeAndDropStalled(paths, ticket)
  local verdict = Admission.judge(paths, ticket)
  if verdict and Stall.due(paths, verdict) <= call.now() then
    -- A sweep during the scan would move the lines that are to be dropped.
    for _, path in ipairs(paths.locked) do
      Record.sweep(path.record)
    end
    verdict = Admission.judge(paths, ticket, true)
    if verdict and Stall.due(paths, verdict) <= call.now() then
      Stall.pass(paths, verdict)
      return nil
    end
  end
  return verdict
end

function Crowd.replyToWaiter(paths, verdict)
  local askBy = verdict.soonestEnd
  if Stall.isNearFront(verdict) then
    askBy = math.min(askBy, Stall.due(paths, verdict))
  end
  return Reply.queued(verdict.ahead, askBy)
end

return Crowd
