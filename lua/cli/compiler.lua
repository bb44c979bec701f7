-- For `lockstile doctor`: tries three assignments that gopher-lua compiles wrongly.
-- It has no loop and calls no command.
--
-- Reply  for each form, 1 if it gave the right value and 0 if not, with no status

local function logical()
  local value, empty = 1, {}
  value = empty.field and 2 -- miscompiled on purpose
  return value == nil
end

local function several()
  local first, second = 1, 0
  first, second = first + 1, first -- miscompiled on purpose
  return first == 2 and second == 1
end

-- Looks only at what the call received: to read `value` afterwards would crash the script on gopher-lua.
local function inParentheses()
  local received
  local function receive(given)
    received = given
  end
  local function assign(value)
    value = (receive(value)) -- miscompiled on purpose
  end
  assign(1)
  return received == 1
end

return { logical() and 1 or 0, several() and 1 or 0, inParentheses() and 1 or 0 }
