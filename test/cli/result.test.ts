import { path } from "lockstile";
import { withLock } from "lockstile/edge";
import { expect, test, vi } from "vitest";
import { useStore } from "../support/store.js";
import { envOf, lockstile } from "./support.js";

const store = useStore();
const run = (...args) => lockstile(["result", ...args], { env: envOf(store) });
const json = async (...args) => JSON.parse((await run("--json", ...args)).stdout);
const fail = () => Promise.reject(new Error("declined"));

test("follows a request from its start to its result, and says for how long it is kept", async () => {
  expect(await json("order")).toEqual({ id: ["order"], state: "unknown", forgotten: false });
  await store.locks.once("order", fail).catch(() => {});
  expect(await json("order")).toMatchObject({ state: "begun", attempt: 1 });
  await store.locks.once("order", { keep: "10m" }, async (lease) => {
    expect(await json("order")).toMatchObject({ state: "begun", attempt: 2 });
    await lease.commit([["INCR", "charges"]]);
    expect((await json("order")).state).toBe("committed");
  });
  const { timeLeft, ...rest } = await json("order");
  expect(rest).toEqual({ id: ["order"], state: "answered", attempt: 2, forgotten: false });
  expect(timeLeft).toSatisfy((ms) => ms > 500_000 && ms <= 600_000);
  expect(await run("order")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/has a result.*another \d+m/s),
  });
});

test("tells a result that could not be stored from one that repeats get", async () => {
  await store.locks.once("order", () => 1n);
  expect((await json("order")).state).toBe("unstorable");
});

test("prints nothing of the result itself", async () => {
  await store.locks.once("order", () => "card 4242 \x1b[2J");
  expect(JSON.stringify([await run("order"), await run("order", "--json")])).not.toMatch(/card|2J/);
});

test("finds a request by its id, name and caller, and says where it looked in vain", async () => {
  const once = { name: "pay", id: path("order", 7), caller: (request) => request.headers.get("user") };
  const pay = withLock({ locks: store.locks, key: "tea", once }, () => new Response("paid"));
  await pay(new Request("http://127.0.0.1/pay", { headers: { user: "ann" } }));
  expect((await json("order", "7", "--name=pay", "--caller=ann")).state).toBe("answered");
  for (const flags of [[], ["--name=pay"], ["--name=pay", "--caller=bob"]]) {
    expect(await run("order", "7", ...flags)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`is known on ${new URL(store.url).host}`),
    });
  }
});

test("--forget lets that request run again, and no other", async () => {
  const work = vi.fn(() => "paid");
  const payBoth = () => Promise.all(["pay", "ship"].map((name) => store.locks.once("order", { name }, work)));
  await payBoth();
  await run("order", "--name=ship");
  expect(await json("order", "--name=pay", "--forget")).toMatchObject({ state: "answered", forgotten: true });
  expect((await run("order", "--name=pay", "--forget")).code).toBe(1);
  await payBoth();
  expect(work).toHaveBeenCalledTimes(3);
});

test("shows a result that has no record, as version 0.2.0 stored it, and none where only a record is left", async () => {
  const drop = async (kind) => store.redis.del(...(await store.redis.keys(`lockstile:${kind}:*`)));
  await store.locks.once("old", () => 1);
  await drop("begun");
  expect((await json("old")).state).toBe("answered");
  await store.locks.once("dropped", () => 1);
  await drop("result");
  expect((await json("dropped")).state).toBe("unknown");
});

test.each([
  [[], "Name the request's id"],
  [["order", "--name="], "--name is empty"],
  [["order", "--caller="], "--caller must be"],
])("refuses the arguments %j", async (args, message) => {
  expect(await run(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
