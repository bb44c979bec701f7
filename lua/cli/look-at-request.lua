-- Reads what is stored of one request of `once`. Changes nothing.
--
-- Keys   result  the request's stored result
--        begun   the request's record (once/include/request.lua)
-- Reply  done    ms left, progress, attempt, and the result where the progress is "answered"
--        lost    there is neither

local call = require("store/call")
local Reply = require("lock/reply")
local Request = require("once/request")

local result, request = call.get(call.keys.result), Request.read(call.keys.begun)

-- A transaction's result has no record.
if result then
  local attempt = request and request.progress == "answered" and request.attempt or 1
  local left = redis.call("PTTL", call.keys.result)
  return { "done", call.digits(left), "answered", call.digits(attempt), "=" .. result }
elseif not request or request.progress == "answered" then
  return Reply.LOST
end
local left = redis.call("PTTL", call.keys.begun)
return { "done", call.digits(left), request.progress, call.digits(request.attempt) }
