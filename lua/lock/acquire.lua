-- Asks for a lock.
--
-- Takes  caller, paths, terms and reads, from include/params.lua
-- Reply  held     token, capacity, the number that commits start above, and a value for each of `reads`
--        queued   about how many are ahead, and the ms within which to ask again
--        busy     the ticket in the way, if any: the caller may not wait, or has withdrawn
--        ended    a late copy, whose ticket has ended
--        revoked  a late copy, whose ticket was released by force

local Ask = require("lock/ask")
local Params = require("lock/params")
local Reply = require("lock/reply")

local _, ticket, reply = Ask.run(Params.paths(), Params.caller(), Params.terms())
return reply or Reply.held(ticket, Params.reads())
