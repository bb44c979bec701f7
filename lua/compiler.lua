-- For `lockstile doctor`: tries two assignments that gopher-lua compiles wrongly. It has no loop and calls no command.
--
-- Reply  for each form, 1 if it gave the right value and 0 if not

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

return { logical() and 1 or 0, several() and 1 or 0 }
