-- Where a feature keeps its own state in step with a lease. For a plain lock nothing happens here. The build links the
-- scripts that require this once more for each folder that has a hook.lua of its own.

local Hook = {}

function Hook.afterRenewal(_ticket) end

-- For a commit that has changed something. If it `releases`, the ticket is removed next.
function Hook.afterCommit(_paths, _ticket, _releases) end

function Hook.afterRelease(_caller, _hadNoEffect) end

return Hook
