-- The waiters whose inputs the holder of a batch takes along. They leave the queue in the step that grants its lease.
--
-- Keys  inputs, a hash by owner; taken, with a line for each batch that has not been answered:
--       until when it is kept, its holder's token, and its followers' owner ids between commas
-- Args  maxSize; maxBytes, for the inputs of one batch

local call = require("call")
local Note = require("note")
local Record = require("record")
local Ticket = require("ticket")
local Tree = require("tree")

local Followers = {}

local ENTRY = "\n(%d+)\t(%d+)\t([^\n]*)"
-- Inputs are fetched so many at a time, so that few are loaded in vain where a batch is cut short.
local FETCHED_TOGETHER = 64

local function takenText()
  return call.get(call.key("taken")) or ""
end

function Followers.offerInput(owner, input)
  redis.call("HSET", call.key("inputs"), owner, input)
  -- A waiter who outlasts its input is not taken along, and gets a turn of its own.
  redis.call("PEXPIRE", call.key("inputs"), call.digits(Note.LASTS))
end

function Followers.dropInput(owner)
  redis.call("HDEL", call.key("inputs"), owner)
end

-- The token of the holder who took this owner's input.
function Followers.takerOf(owner)
  if takenText():find("," .. owner .. ",", 1, true) then
    for _, token, owners in takenText():gmatch(ENTRY) do
      if owners:find("," .. owner .. ",", 1, true) then
        return tonumber(token)
      end
    end
  end
end

-- Returns the inputs of these owners up to the first that has none, or that would pass `maxBytes`.
local function fetchInputs(owners)
  local inputs, bytes = {}, 0
  for from = 1, #owners, FETCHED_TOGETHER do
    local last = math.min(#owners, from + FETCHED_TOGETHER - 1)
    for _, input in ipairs(redis.call("HMGET", call.key("inputs"), unpack(owners, from, last))) do
      bytes = bytes + (input and #input or math.huge)
      if bytes > call.number("maxBytes") then
        return inputs
      end
      inputs[#inputs + 1] = input
    end
  end
  return inputs
end

-- The live tickets of a record that came after the holder's, for as long as `belongs` says so, and the next one.
local function runAfter(record, holder, belongs)
  local run = {}
  for ticket in Record.walk(record) do
    if ticket.token > holder.token and Ticket.ends(ticket) > call.now() then
      if not belongs(ticket, #run) then
        return run, ticket
      end
      run[#run + 1] = ticket
    end
  end
  return run
end

-- The token of the first other ticket behind the holder on any related path. Those after it may not overtake it.
local function barrier(paths, holder, members)
  local function isMember(ticket)
    return members[ticket.owner]
  end
  local token = math.huge
  for _, path in ipairs(paths) do
    local _, stranger = runAfter(path.record, holder, isMember)
    token = math.min(token, stranger and stranger.token or math.huge)
    for _, below in ipairs(path.locked and Tree.descendants(path) or {}) do
      if below.token > holder.token and not isMember(below) then
        token = math.min(token, below.token)
      end
    end
  end
  return token
end

-- Returns the owners and inputs of the waiters directly behind the holder that offered an input to its batch.
local function choose(paths, holder)
  local candidates = runAfter(paths[1].record, holder, function(ticket, count)
    return Ticket.kind(ticket) == Ticket.kind(holder) and count + 1 < call.number("maxSize")
  end)
  local owners, members = {}, {}
  for index, ticket in ipairs(candidates) do
    owners[index] = ticket.owner
  end
  local inputs = fetchInputs(owners)
  for index = 1, #inputs do
    members[owners[index]] = true
  end

  local stop = #inputs > 0
    and (#paths > 1 or Tree.hasDescendants(paths[1]))
    and barrier(paths, holder, members)
  for index = #owners, 1, -1 do
    if not inputs[index] or stop and candidates[index].token > stop then
      owners[index], inputs[index] = nil, nil
    end
  end
  return owners, inputs
end

local function removeTickets(paths, holder, owners)
  local taken, tickets = {}, nil
  for _, owner in ipairs(owners) do
    taken[owner] = true
  end
  for _, path in ipairs(paths.locked) do
    tickets = runAfter(path.record, holder, function(ticket)
      return taken[ticket.owner]
    end)
    Record.remove(path.record, tickets)
  end
  Tree.unlink(paths.ancestors, tickets)
end

-- A hash that is in constant use never expires, so the inputs of callers who were served or died are cleared here.
local function clearStrayInputs(record)
  local waiting, strays = {}, {}
  for ticket in Record.walk(record) do
    waiting[ticket.owner] = true
  end
  for _, owner in ipairs(redis.call("HKEYS", call.key("inputs"))) do
    strays[#strays + 1] = not waiting[owner] and owner or nil
  end
  call.inParts(strays, function(...)
    redis.call("HDEL", call.key("inputs"), ...)
  end)
end

-- Returns the text of the other batches that are still kept, and the owners in this holder's.
local function splitTaken(holder)
  local others, owners = {}, {}
  for keptUntil, token, list in takenText():gmatch(ENTRY) do
    if tonumber(token) == holder.token then
      for owner in list:gmatch("%w+") do
        owners[#owners + 1] = owner
      end
    elseif tonumber(keptUntil) > call.now() then
      others[#others + 1] = "\n" .. keptUntil .. "\t" .. token .. "\t" .. list
    end
  end
  return table.concat(others), owners
end

-- Returns the followers' owners and inputs, and what `taken` must hold once they have their answers.
-- Only a new grant takes any: a resend must bring the same batch, since either reply may be the one that counts.
function Followers.take(paths, turn)
  local holder = turn.ticket
  local others, owners = splitTaken(holder)
  if not turn.isNewGrant then
    return owners, fetchInputs(owners), others
  end
  local inputs
  owners, inputs = choose(paths, holder)
  if #owners > 0 or turn.hasWaited then
    clearStrayInputs(paths[1].record)
  end
  if #owners > 0 then
    removeTickets(paths, holder, owners)
    local keptUntil = call.digits(call.now() + Note.LASTS)
    local entry = "\n"
      .. keptUntil
      .. "\t"
      .. call.digits(holder.token)
      .. "\t,"
      .. table.concat(owners, ",")
      .. ","
    call.set(call.key("taken"), others .. entry, "PXAT", keptUntil)
  end
  return owners, inputs, others
end

return Followers
