-- Reads more values under a live lease: the first of them, as many as fit in the reply.
--
-- Takes  caller, paths and reads, from include/params.lua
-- Args   maxBytes  the most bytes in their values
-- Reply  done      each value, as `Values.addTo` writes it
--        lost      the caller has no live lease

local call = require("store/call")
local Params = require("lock/params")
local Queue = require("lock/queue")
local Reply = require("lock/reply")
local Values = require("commit/values")

if not Queue.findLease(Params.paths(), Params.caller()) then
  return Reply.LOST
end

local reads, fitting, room = Params.reads(), {}, call.number("maxBytes")
for index, value in ipairs(Values.fetch(reads)) do
  room = room - (type(value) == "string" and #value or 0)
  if room < 0 then
    break
  end
  fitting[index] = value
end
return Values.addTo({ "done" }, reads, fitting)
