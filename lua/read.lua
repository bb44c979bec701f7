-- Reads more keys under a live lease: the first of them, as many as fit in the reply.
--
-- Keys   reads
-- Args   maxBytes, for the values
-- Reply  done, values... | lost

local call = require("call")
local Queue = require("queue")
local Reply = require("reply")
local Tree = require("tree")

if not Queue.findLease(Tree.open(), Queue.caller()) then
  return Reply.LOST
end

local keys, bytes = {}, 0
for index, key in ipairs(call.keys.reads) do
  bytes = bytes + #(call.get(key) or "")
  if bytes > call.number("maxBytes") then
    break
  end
  keys[index] = key
end
return Reply.withValues({ "done" }, keys)
