/**
 * A waiter's ticket lasts under three seconds, and a slow machine takes longer to queue a crowd. Returns a function that
 * gives a real script a clock that stands still, half an hour ahead, so that no ticket of its making ends.
 */
export function stoppedClock() {
  const seconds = Math.floor(Date.now() / 1000) + 1800;
  return (script) => `local real = redis
    local function call(name, ...)
      if name == "TIME" then return { "${seconds}", "0" } end
      return real.call(name, ...)
    end
    local redis = setmetatable({ call = call }, { __index = real })
    ${script}`;
}
