-- The record that a request of `once` has begun: "<progress> <attempt> <owner> <description>".
-- `progress` is "running"; "committed", after which the work never runs again; or "answered".
-- A description is words of the form "<facet>:<digest>". Two differ where both have a facet, with other digests.
-- `content` is the exact form of `fingerprint`, and takes its place where both have it.

local call = require("store/call")

local Request = {}

local NOBODY = "-"

function Request.read(key)
  local progress, attempt, owner, description = (call.get(key) or ""):match("^(%a+) (%d+) (%S+) (.*)")
  return progress
    and { progress = progress, attempt = tonumber(attempt), owner = owner, description = description }
end

local function write(key, request, lasts)
  local words = { request.progress, call.digits(request.attempt), request.owner, request.description }
  call.set(key, table.concat(words, " "), "PX", call.digits(lasts))
end

-- While the work runs, its record lasts for `least`, and until `keep` after the lease ends. The second is the longer
-- where the store's clock has stepped back.
local function lifetimeUnder(lease, keep, least)
  return math.max(least, lease.expiry - call.now() + keep)
end

function Request.beginTry(key, request, lease, keep, least)
  write(key, request, lifetimeUnder(lease, keep, least))
end

function Request.saveCommit(key, request, lease, keep, least)
  if request.progress == "answered" then
    return write(key, request, keep)
  end
  -- Work that was forgotten as it ran may find another try's result. That must keep its own description.
  local found = Request.read(key)
  if not found or found.progress ~= "answered" then
    write(key, request, lifetimeUnder(lease, keep, least))
  end
end

-- The facets that differ, between spaces, if any do.
function Request.differences(description, other)
  local facets = {}
  local replaced = description:find("content:%w") and other:find("content:%w") and "fingerprint"
  for facet, digest in description:gmatch("(%a+):(%w+)") do
    local otherDigest = facet ~= replaced and other:match(facet .. ":(%w+)")
    facets[#facets + 1] = otherDigest and otherDigest ~= digest and facet or nil
  end
  return facets[1] and table.concat(facets, " ")
end

-- For a lease that has just been extended, so that the record outlasts it.
function Request.prolong(key, lease, keep, least)
  local request = Request.read(key)
  if request and request.owner == lease.owner and request.progress ~= "answered" then
    redis.call("PEXPIRE", key, call.digits(lifetimeUnder(lease, keep, least)))
  end
end

-- For a try that ends without a result. One that `hadNoEffect` is not counted, unless it has committed after all.
function Request.endTry(key, owner, hadNoEffect, keep)
  local request = Request.read(key)
  if not request or request.owner ~= owner or request.progress == "answered" then
    return
  end
  if hadNoEffect and request.progress == "running" then
    request.attempt = request.attempt - 1
  end
  if request.attempt == 0 then
    return call.delete(key)
  end
  request.owner = NOBODY
  write(key, request, keep)
end

return Request
