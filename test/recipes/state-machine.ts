/** Step Functions' default for a retrier. */
const MAX_ATTEMPTS = 3;

const firstMatch = (rules, error) =>
  rules?.find(({ ErrorEquals }) => ErrorEquals.includes("States.ALL") || ErrorEquals.includes(error.name));

/**
 * Follows the part of the Amazon States Language that the recipe uses, and resolves to "succeeded" or "failed".
 * `invoke(name, input)` runs the task whose resource is `${name}`; `pause()` stands for a retrier's interval.
 */
export async function execute({ StartAt, States }, { id, input, invoke, pause }) {
  async function runTask({ Resource, Retry }, data) {
    for (let retries = 0; ; retries++) {
      try {
        return await invoke(Resource.slice(2, -1), data);
      } catch (error) {
        const retrier = firstMatch(Retry, error);
        if (!retrier || retries >= (retrier.MaxAttempts ?? MAX_ATTEMPTS)) throw error;
        await pause();
      }
    }
  }

  let data = input;
  const select = (path) => (path === "$$.Execution.Id" ? id : data[path.slice("$.".length)]);
  for (let state = States[StartAt]; state.Type !== "Fail"; ) {
    let exit = state;
    let result;
    if (state.Type === "Pass") {
      const fields = Object.entries(state.Parameters);
      result = Object.fromEntries(fields.map(([name, path]) => [name.slice(0, -".$".length), select(path)]));
    } else {
      result = await runTask(state, data).catch((error) => {
        exit = firstMatch(state.Catch, error);
        return { Error: error.name };
      });
    }
    if (!exit) break;
    if (exit.End) return "succeeded";
    if (exit.ResultPath !== null) data = result;
    state = States[exit.Next];
  }
  return "failed";
}
