-- The waiters whose inputs the holder of a batch takes along.
-- The ask that grants its lease takes them out of the queue.
--
-- A `batch` has two keys. `inputs` is a hash by owner, of the caller's deadline or 0, a space and its input.
-- `taken` has a line for each batch that has not been answered: until when it is kept, its holder's token, and its
-- followers' owner ids between commas.
-- It also has the `tag` of its owner ids; `maxSize`; `maxBytes` for its inputs; and, where the holder is short of
-- time, `mostTimeLeft` for a follower.

local call = require("call")
local Tombstone = require("tombstone")
local Waiters = require("waiters")

local Followers = {}

local ENTRY = "\n(%d+)\t(%d+)\t([^\n]*)"
-- Inputs are fetched so many at a time, so that few are loaded in vain where a batch is cut short.
local FETCHED_TOGETHER = 64

function Followers.offerInput(batch, owner, input, timeLeft)
  local deadline = timeLeft and call.now() + timeLeft or 0
  redis.call("HSET", batch.inputs, owner, call.digits(deadline) .. " " .. input)
  -- A waiter who outlasts its input is not taken along, and gets a grant of its own.
  redis.call("PEXPIRE", batch.inputs, call.digits(Tombstone.LASTS))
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

-- Returns a follower for each waiter whose input is stored, up to `maxBytes`: the `waiter`, its `deadline` and `input`.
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
        local space = stored:find(" ", 1, true)
        local deadline, input = tonumber(stored:sub(1, space - 1)), stored:sub(space + 1)
        found[#found + 1] = { waiter = waiters[from + index - 1], deadline = deadline, input = input }
      end
    end
  end
  return found
end

-- A holder who runs out of time fails its batch, so it takes along only those who have little more.
local function withinTime(batch, followers)
  if not batch.mostTimeLeft then
    return followers
  end
  local chosen = {}
  for _, follower in ipairs(followers) do
    local fits = follower.deadline > 0 and follower.deadline - call.now() <= batch.mostTimeLeft
    chosen[#chosen + 1] = fits and follower or nil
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

-- Returns the text of the other batches that are still kept, and the waiters that this holder took.
local function splitTaken(batch, holder)
  local others, waiters = {}, {}
  for keptUntil, token, list in (call.get(batch.taken) or ""):gmatch(ENTRY) do
    if tonumber(token) == holder.token then
      for owner in list:gmatch("%w+") do
        waiters[#waiters + 1] = { owner = owner }
      end
    elseif tonumber(keptUntil) > call.now() then
      others[#others + 1] = "\n" .. keptUntil .. "\t" .. token .. "\t" .. list
    end
  end
  return table.concat(others), waiters
end

local function saveTaken(batch, holder, waiters, others)
  local keptUntil, owners = call.digits(call.now() + Tombstone.LASTS), {}
  for index, waiter in ipairs(waiters) do
    owners[index] = waiter.owner
  end
  local entry = { keptUntil, call.digits(holder.token), "," .. table.concat(owners, ",") .. "," }
  call.set(batch.taken, others .. "\n" .. table.concat(entry, "\t"), "PXAT", keptUntil)
end

-- For a new grant. Returns the followers, and what `taken` must hold once they have their answers.
function Followers.take(batch, paths, holder, hasWaited)
  local others = splitTaken(batch, holder)
  local waiters = Waiters.find(paths, batch.tag, batch.maxSize)
  local hasSeenAll = #waiters < batch.maxSize
  if hasSeenAll and (#waiters > 0 or hasWaited) then
    clearInputsBeside(batch, waiters)
  end
  waiters[batch.maxSize] = nil

  local followers, taken = withinTime(batch, withInputs(batch, waiters)), {}
  for index, follower in ipairs(followers) do
    taken[index] = follower.waiter
  end
  if #taken > 0 then
    Waiters.remove(paths, batch.tag, taken)
    saveTaken(batch, holder, taken, others)
  end
  return followers, others
end

-- For a grant that is sent again. Returns what `Followers.take` did, since either reply may be the one that counts.
function Followers.recall(batch, holder)
  local others, waiters = splitTaken(batch, holder)
  return withInputs(batch, waiters), others
end

return Followers
