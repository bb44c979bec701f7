-- The waiters who repeat a holder's request. Their owner ids start with its tag.

local call = require("store/call")
local Record = require("lock/record")
local Ticket = require("lock/ticket")
local Tree = require("lock/tree")

local Repeats = {}

local function findOn(path, tag)
  local waiters = {}
  for ticket in Record.walk(path.record, Record.withTag(tag)) do
    waiters[#waiters + 1] = not ticket.held and Ticket.ends(ticket) > call.now() and ticket or nil
  end
  return waiters
end

-- Once the result is stored they need no grant, so whoever is behind them goes next. They are told to ask for it now.
function Repeats.dismiss(paths, tag)
  local repeats, isListed = {}, {}
  for _, path in ipairs(paths.locked) do
    local waiters = findOn(path, tag)
    Record.remove(path.record, waiters)
    for _, waiter in ipairs(waiters) do
      repeats[#repeats + 1] = not isListed[waiter.owner] and waiter or nil
      isListed[waiter.owner] = true
    end
  end
  -- One that wants only some of the holder's keys may have another of them as its ancestor.
  Tree.unlink(paths, repeats)
  for _, waiter in ipairs(repeats) do
    require("lock/hints").send(waiter.owner, "0")
  end
end

return Repeats
