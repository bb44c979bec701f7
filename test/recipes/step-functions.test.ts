import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { lambdaContext } from "../support/lambda-context.js";
import { failure, gate } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { execute } from "./state-machine.js";
import { example, exampleText } from "./support.js";

const store = useStore();
const machine = JSON.parse(exampleText("step-functions.json"));
const holders = async (key) => (await store.locks.inspect(key)).holders;

/** `around(name, call)` stands between the state machine and each invocation. */
const run = (handlers, id, around = (_name, call) => call()) =>
  execute(machine, {
    id,
    input: { tenant: "acme" },
    invoke: (name, input) => around(name, () => handlers[name](input, lambdaContext())),
    pause: () => sleep(100),
  });

/** Records the errors of an execution's invocations. */
const noting = (errors) => (_name, call) =>
  call().catch((error) => {
    errors.push(error.name);
    throw error;
  });

describe("a job", () => {
  async function start() {
    const exportData = vi.fn();
    return { handlers: await example("step-functions", { locks: store.locks, exportData }), exportData };
  }

  test("a second execution starts only when the first has ended", async () => {
    const { handlers, exportData } = await start();
    const exported = gate();
    exportData.mockReturnValueOnce(exported);
    const first = run(handlers, "first");
    await expect.poll(() => exportData).toHaveBeenCalled();
    const errors = [];
    const second = run(handlers, "second", noting(errors));
    await expect.poll(() => errors).toContain("LockBusyError");
    expect(exportData).toHaveBeenCalledOnce();
    exported.open();
    expect([await first, await second, await holders("export:acme")]).toEqual(["succeeded", "succeeded", []]);
    expect(exportData).toHaveBeenCalledTimes(2);
  });

  test("every function may lose its output and be retried", async () => {
    const { handlers } = await start();
    const invoked = [];
    const loseFirstOutput = async (name, call) => {
      const isRetry = invoked.includes(name);
      invoked.push(name);
      const output = await call();
      if (!isRetry) throw new Error("Lambda.ServiceException");
      return output;
    };
    expect([await run(handlers, "first", loseFirstOutput), await holders("export:acme")]).toEqual([
      "succeeded",
      [],
    ]);
    expect(invoked).toEqual(["begin", "begin", "step", "step", "end", "end"]);
  });

  test("a step that always throws keeps the lock between its tries, and the failed job frees it", async () => {
    const { handlers, exportData } = await start();
    exportData.mockRejectedValue(new Error("failed"));
    const between = [];
    const look = (name, call) =>
      call().finally(async () => name === "step" && between.push(await holders("export:acme")));
    expect([await run(handlers, "first", look), await holders("export:acme")]).toEqual(["failed", []]);
    expect(between).toMatchObject(Array(4).fill([{ state: "reserved", token: between[0][0].token }]));
  });

  test("a step that times out keeps the lock, and its retry runs", async () => {
    const { handlers, exportData } = await start();
    const input = { tenant: "acme", execution: "first" };
    const { token } = await handlers.begin(input);
    const thawed = gate();
    exportData.mockReturnValueOnce(thawed);
    const timedOut = failure(handlers.step(input, lambdaContext(2000)));
    await expect.poll(() => exportData.mock.calls[0]?.[1].aborted).toBe(true);
    await handlers.step(input, lambdaContext());
    thawed.open();
    expect((await timedOut).code).toBe("LOCK_LOST");
    expect(await holders("export:acme")).toMatchObject([{ token, state: "reserved" }]);
  });

  test("each step moves the end to an hour away", async () => {
    const { handlers } = await start();
    await store.locks.reservation("export:acme", "first").take({ for: "1m" });
    await handlers.step({ tenant: "acme", execution: "first" }, lambdaContext());
    expect((await holders("export:acme"))[0].timeLeft).toBeGreaterThan(50 * 60_000);
  });
});

test("five executions run at a time, and a repeated begin takes no second place", async () => {
  const exported = gate();
  const step = vi.fn(() => exported);
  const handlers = { ...(await example("step-functions-limit", { locks: store.locks })), step };
  await handlers.begin({ execution: "execution 0" });
  const errors = [];
  const executions = Array.from({ length: 7 }, (_, at) => run(handlers, `execution ${at}`, noting(errors)));
  await expect.poll(() => step.mock.calls.length).toBe(5);
  await expect.poll(() => errors.length).toBeGreaterThan(4);
  expect([step.mock.calls.length, new Set(errors)]).toEqual([5, new Set(["LockBusyError"])]);
  exported.open();
  expect([await Promise.all(executions), await holders("exports")]).toEqual([Array(7).fill("succeeded"), []]);
});
