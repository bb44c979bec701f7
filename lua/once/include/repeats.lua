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
  local repeats = findOn(paths[1], tag)
  for index, path in ipairs(repeats[1] and paths.locked or {}) do
    Record.remove(path.record, index == 1 and repeats or findOn(path, tag))
  end
  Tree.unlink(paths.ancestors, repeats)
  for _, waiter in ipairs(repeats) do
    require("lock/hints").send(waiter.owner, "0")
  end
end

return Repeats
