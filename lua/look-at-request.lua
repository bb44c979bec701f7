-- Reads what is stored of one request of `once`. Changes nothing.
--
-- Keys   result; begun
-- Reply  done, ms left, progress, attempt, the result after "=" where the progress is "answered" | lost, for neither

local call = require("call")
local Reply = require("reply")
local Request = require("request")

local result, request = call.get(call.key("result")), Request.read(call.key("begun"))

-- Release 0.2 stores and drops results without a record.
if result then
  local attempt = request and request.progress == "answered" and request.attempt or 1
  local left = redis.call("PTTL", call.key("result"))
  return { "done", call.digits(left), "answered", call.digits(attempt), "=" .. result }
elseif not request or request.progress == "answered" then
  return Reply.LOST
end
local left = redis.call("PTTL", call.key("begun"))
return { "done", call.digits(left), request.progress, call.digits(request.attempt) }
