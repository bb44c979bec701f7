-- Reads more keys under a live lease: the first of them, as many as fit in the reply.
--
-- Takes  caller and paths, from include/params.lua
-- Keys   reads     the keys to read
-- Args   maxBytes  the most bytes in their values
-- Reply  done      each value, as `Reply.withValues` writes it
--        lost      the caller has no live lease

local call = require("call")
local Params = require("params")
local Queue = require("queue")
local Reply = require("reply")

if not Queue.findLease(Params.paths(), Params.caller()) then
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
