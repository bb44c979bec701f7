-- The part of a turn that is needed only where others have tickets too.
--
-- Args  maxWaiters; echo, to prove that hints arrive

local call = require("call")
local Admission = require("admission")
local Record = require("record")
local Reply = require("reply")
local Stall = require("stall")

local Crowd = {}

function Crowd.isFull(paths)
  local most = call.number("maxWaiters")
  for _, path in ipairs(paths.locked) do
    if Record.hasWaiters(path.record, most) then
      Record.sweep(path.record)
      if Record.hasWaiters(path.record, most) then
        return true
      end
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
