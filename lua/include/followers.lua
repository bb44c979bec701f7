-- The waiters whose inputs the holder of a batch takes along. They leave the queue in the step that grants its lease.
--
-- A `batch` has two keys. `inputs` is a hash by owner, of the caller's deadline or 0, a space and its input.
-- `taken` has a line for each batch that has not been answered: until when it is kept, its holder's token, and its
-- followers' owner ids between commas.
-- It also has the `tag` of its owner ids; `maxSize`; `maxBytes` for its inputs; and, where the holder is short of
-- time, `mostTimeLeft` for a follower.

local call = require("call")
local Note = require("note")
local Waiters = require("waiters")

local Followers = {}

local ENTRY = "\n(%d+)\t(%d+)\t([^\n]*)"
-- Inputs are fetched so many at a time, so that few are loaded in vain where a batch is cut short.
local FETCHED_TOGETHER = 64

function Followers.offerInput(batch, owner, input, timeLeft)
  local deadline = timeLeft and call.now() + tonumber(timeLeft) or 0
  redis.call("HSET", batch.inputs, owner, call.digits(deadline) .. " " .. input)
  -- A waiter who outlasts its input is not taken along, and gets a turn of its own.
  redis.call("PEXPIRE", batch.inputs, call.digits(Note.LASTS))
end

function Followers.dropInput(batch, owner)
  redis.call("HDEL", batch.inputs, owner)
end

-- The token of the holder who took this owner's input. A pattern over these long lines would be slow on gopher-lua.
function Followers.takerOf(takenKey, owner)
  local taken, name = call.get(takenKey) or "", "," .. owner .. ","
  local at = taken:find(name, 1, true)
  local start = 1
  for _ = 1, at or 0 do
    local following = taken:find("\n", start + 1, true)
    if not following or following > at then
      return tonumber(taken:match("^\n%d+\t(%d+)", start))
    end
    start = following
  end
end

-- Gives each waiter that has them its `deadline` and `input`, and returns those waiters, up to `maxBytes`.
local function withInputs(batch, waiters)
  local found, bytes = {}, 0
  for from = 1, #waiters, FETCHED_TOGETHER do
    local owners = {}
    for index = from, math.min(#waiters, from + FETCHED_TOGETHER - 1) do
      owners[#owners + 1] = waiters[index].owner
    end
    for index, stored in ipairs(redis.call("HMGET", batch.inputs, unpack(owners))) do
      bytes = bytes + #(stored or "")
      if bytes > batch.maxBytes then
        return found
      elseif stored then
        local waiter, space = waiters[from + index - 1], stored:find(" ", 1, true)
        waiter.deadline, waiter.input = tonumber(stored:sub(1, space - 1)), stored:sub(space + 1)
        found[#found + 1] = waiter
      end
    end
  end
  return found
end

-- A holder who runs out of time fails its batch, so it takes along only those who have little more.
local function withinTime(batch, waiters)
  if not batch.mostTimeLeft then
    return waiters
  end
  local chosen = {}
  for _, waiter in ipairs(waiters) do
    local fits = waiter.deadline > 0 and waiter.deadline - call.now() <= batch.mostTimeLeft
    chosen[#chosen + 1] = fits and waiter or nil
  end
  return chosen
end

-- A hash that is in constant use never expires, so the inputs of callers who died are cleared here.
local function clearInputsBeside(batch, waiters)
  local isWaiting, strays = {}, {}
  for _, waiter in ipairs(waiters) do
    isWaiting[waiter.owner] = true
  end
  for _, owner in ipairs(redis.call("HKEYS", batch.inputs)) do
    strays[#strays + 1] = not isWaiting[owner] and owner or nil
  end
  call.inParts(strays, function(...)
    redis.call("HDEL", batch.inputs, ...)
  end)
end

-- Returns the text of the other batches that are still kept, and the followers in this holder's.
local function splitTaken(batch, holder)
  local others, followers = {}, {}
  for keptUntil, token, list in (call.get(batch.taken) or ""):gmatch(ENTRY) do
    if tonumber(token) == holder.token then
      for owner in list:gmatch("%w+") do
        followers[#followers + 1] = { owner = owner }
      end
    elseif tonumber(keptUntil) > call.now() then
      others[#others + 1] = "\n" .. keptUntil .. "\t" .. token .. "\t" .. list
    end
  end
  return table.concat(others), followers
end

local function noteTaken(batch, holder, followers, others)
  local keptUntil, owners = call.digits(call.now() + Note.LASTS), {}
  for index, follower in ipairs(followers) do
    owners[index] = follower.owner
  end
  local entry = { keptUntil, call.digits(holder.token), "," .. table.concat(owners, ",") .. "," }
  call.set(batch.taken, others .. "\n" .. table.concat(entry, "\t"), "PXAT", keptUntil)
end

-- Returns the followers, each with its `owner` and `input`, and what `taken` must hold once they have their answers.
-- Only a new grant takes any: a resend must bring the same batch, since either reply may be the one that counts.
function Followers.take(batch, paths, turn)
  local holder = turn.ticket
  local others, takenBefore = splitTaken(batch, holder)
  if not turn.isNewGrant then
    return withInputs(batch, takenBefore), others
  end

  local waiters = Waiters.find(paths, batch.tag, batch.maxSize)
  local hasSeenAll = #waiters < batch.maxSize
  if hasSeenAll and (#waiters > 0 or turn.hasWaited) then
    clearInputsBeside(batch, waiters)
  end
  waiters[batch.maxSize] = nil
  local followers = withinTime(batch, withInputs(batch, waiters))
  if #followers > 0 then
    Waiters.remove(paths, batch.tag, followers)
    noteTaken(batch, holder, followers, others)
  end
  return followers, others
end

return Followers
