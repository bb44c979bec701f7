-- The keys and arguments that many scripts share. A script's header names the groups that it takes, and the script
-- passes them on to the other includes.

local call = require("store/call")
local Record = require("lock/record")

local Params = {}

-- Whose ticket the call is about.
--
-- Keys   tombstone       there once the owner's ticket has ended (tombstone.lua)
--        receipt         the number and outcome of the owner's last commit
-- Args   owner           the id of the ticket's owner
--        token           the ticket's token, or 0 for any
--        tombstoneLasts  how long a tombstone or a receipt lasts
function Params.caller()
  local keys, args = call.keys, call.args
  return {
    owner = args.owner,
    token = tonumber(args.token),
    tombstoneKey = keys.tombstone,
    receiptKey = keys.receipt,
    tombstoneLasts = args.tombstoneLasts,
  }
end

-- The paths as a list: first those that the ticket locks, which are also in `locked`, and then their `ancestors`.
--
-- Keys   records  for each path: its tickets (record.lua)
--        below    for each path: the set of the tickets on its descendants (tree.lua)
--        markers  for each path: there for as long as that set is worth reading
--        stalls   for each path, in an ask: since when only waiters have been in the way (stall.lua)
--        fences   for each path, in an ask: the last tokens drawn out of order (fences.lua)
--        full     for each locked path, in an ask: the last count of a long queue (crowd.lua)
--        about    where there are ancestors: describes the ticket to their callers
-- Args   locked   how many of the paths the ticket locks
--        paths    where there are ancestors: the locked paths as JSON, to store in `about`
function Params.paths()
  local keys, args = call.keys, call.args
  local paths = { locked = {}, ancestors = {}, about = keys.about, json = args.paths }
  local lockedCount = tonumber(args.locked)
  for index, key in ipairs(keys.records) do
    local path = {
      index = index,
      locked = index <= lockedCount,
      record = Record.open(key),
      marker = keys.markers[index],
      below = keys.below[index],
      stall = keys.stalls and keys.stalls[index],
      fence = keys.fences and keys.fences[index],
      full = keys.full and keys.full[index],
    }
    paths[index] = path
    table.insert(path.locked and paths.locked or paths.ancestors, path)
  end
  return paths
end

-- What an ask is for.
--
-- Keys   counter       the last token
-- Args   counterLasts  how long the counter lasts, where there are many counters
--        intent        "queue" waits if it must; "try" withdraws instead; "withdraw" takes no new grant either
--        capacity      how many may hold together, or 0 for a shared lock
--        ttl           how long the lease lasts
--        minHold       how long the ticket stays after its grant, even if it is released
--        maxWaiters    a newcomer is refused where so many wait
--        label         a JSON string, for `inspect`
--        announces     flag: tell the next waiter of a grant
--        echo          flag: send a waiter a hint, to prove that hints arrive
function Params.terms()
  local keys, args = call.keys, call.args
  return {
    counter = keys.counter,
    counterLasts = args.counterLasts,
    intent = args.intent,
    capacity = tonumber(args.capacity),
    ttl = tonumber(args.ttl),
    minHold = tonumber(args.minHold),
    maxWaiters = tonumber(args.maxWaiters),
    label = args.label,
    announces = args.announces == "true",
    echo = args.echo == "true",
  }
end

-- The user's values to read, as the places of values.lua, if there are any.
--
-- Keys   reads   the key of each
-- Args   fields  a list, where any is in a hash
function Params.reads()
  local keys = call.keys.reads
  return keys and keys[1] and { keys = keys, fields = call.words("fields") }
end

return Params
