/**
 * A waiter's ticket lasts under three seconds, and a slow machine takes longer to queue a crowd. Returns a function that
 * gives a real script a clock that stands still, half an hour ahead, so that no ticket of its making ends.
 */
export function stoppedClock() {
  const seconds = Math.floor(Date.now() / 1000) + 1800;
  return (script) => {
    const stopped = script.replaceAll('redis.call("TIME")', `{ "${seconds}", "0" }`);
    if (stopped.includes('"TIME"')) throw new Error("A script reads the clock in another way");
    return stopped;
  };
}
