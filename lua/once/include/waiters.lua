-- The waiters that a holder serves: those of its request or its batch. Their owner ids start with the holder's tag.

local call = require("store/call")
local Record = require("lock/record")
local Ticket = require("lock/ticket")
local Tree = require("lock/tree")

local Waiters = {}

-- The first live ones, in order.
function Waiters.find(paths, tag, most)
  local waiters = {}
  for ticket in Record.walk(paths[1].record, Record.withTag(tag)) do
    if #waiters == most then
      break
    end
    waiters[#waiters + 1] = not ticket.held and Ticket.ends(ticket) > call.now() and ticket or nil
  end
  return waiters
end

-- Takes them out of the queues of all their paths.
function Waiters.remove(paths, tag, waiters)
  local isServed = {}
  for _, waiter in ipairs(waiters) do
    isServed[waiter.owner] = true
  end
  for index, path in ipairs(paths.locked) do
    local lines = index == 1 and waiters or {}
    if index > 1 then
      for ticket in Record.walk(path.record, Record.withTag(tag)) do
        lines[#lines + 1] = isServed[ticket.owner] and ticket or nil
      end
    end
    Record.remove(path.record, lines)
  end
  Tree.unlink(paths.ancestors, waiters)
end

return Waiters
