-- Keeps the record of a request in step with its lease, in place of lock/include/hook.lua.
--
-- Keys   begun        the request's record (request.lua)
-- Args   tag          what the request's owner ids start with
--        attempt      the number of this try
--        description  the request's
--        keep         how long the record lasts after the lease
--        recordLasts  the least that it lasts while the work runs

local call = require("store/call")
local Repeats = require("once/repeats")
local Request = require("once/request")

local Hook = {}

function Hook.afterRenewal(ticket)
  Request.prolong(call.keys.begun, ticket, call.number("keep"), call.number("recordLasts"))
end

function Hook.afterCommit(paths, ticket, releases)
  local request = {
    progress = releases and "answered" or "committed",
    attempt = call.number("attempt"),
    owner = ticket.owner,
    description = call.args.description,
  }
  Request.saveCommit(call.keys.begun, request, ticket, call.number("keep"), call.number("recordLasts"))
  if releases then
    Repeats.dismiss(paths, call.args.tag)
  end
end

function Hook.afterRelease(caller, hadNoEffect)
  Request.endTry(call.keys.begun, caller.owner, hadNoEffect, call.number("keep"))
end

return Hook
