// How work ends, and what it and its operator are told.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { createLocks, isLockError, path } from "lockstile";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { failure, gate } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { copying, serverError, skipTime } from "../support.js";

const store = useStore();
const holders = async (key = "a") => (await store.locks.inspect(key)).holders;
const overQuota = ({ answer }) => answer(429, { error: "ERR max requests limit exceeded" });

describe("a failing commit", () => {
  test.each([
    ["is still on its way", (lease) => void lease.commit([["NO-SUCH", "x"]])],
    [
      "has failed meanwhile",
      (lease) => {
        lease.commit([["NO-SUCH", "x"]]);
        return lease.commit([]).catch(() => {});
      },
    ],
    ["is malformed", (lease) => void lease.commit([["SET", "x", undefined]])],
  ])("that the work did not await, and that %s, fails the run", async (_, work) => {
    const error = await failure(store.locks.run("a", { minHold: "1m" }, work));
    expect([error.message, await holders()]).toEqual([expect.stringMatching(/^Command 1/), []]);
  });

  test("that was malformed and not awaited stops the commits after it", async () => {
    const work = (lease) => {
      lease.commit([["SET", "debit", Number.NaN]]);
      return lease.commit([["SET", "credit", 10]]);
    };
    expect((await failure(store.locks.run("a", work))).cause).toBeInstanceOf(TypeError);
    expect(await store.redis.get("credit")).toBe(null);
  });

  test("that the work has handled does not", async () => {
    const work = (lease) => lease.commit([["NO-SUCH", "x"]]).catch(() => "handled");
    expect(await store.locks.run("a", work)).toBe("handled");
  });
});

describe("a commit that releases says that the work is done", () => {
  test("so a throw after it keeps the minHold, and does not abort the signal", async () => {
    let signal;
    const submit = async (lease) => {
      signal = lease.signal;
      await lease.commit([["INCR", "orders"]], { release: true });
      throw new Error("NEXT_REDIRECT");
    };
    expect((await failure(store.locks.run("a", { minHold: "1m" }, submit))).message).toBe("NEXT_REDIRECT");
    expect((await failure(store.locks.run("a", { minHold: "1m" }, submit))).code).toBe("LOCK_BUSY");
    expect([await store.redis.get("orders"), signal.aborted]).toEqual(["1", false]);
  });

  test("so a lease that ran out while its reply was on the way is no loss", async () => {
    const proxy = await startProxy(store, { locks: { timeout: "1h" } });
    proxy.once("commit", async ({ apply, answer }) => {
      const reply = await apply();
      skipTime(31_000);
      answer(200, reply);
    });
    expect(
      await proxy.locks.run("a", (lease) => lease.commit([], { release: true }).then(() => "sold")),
    ).toBe("sold");
  });
});

test("a forced release that the work's own release discovers is reported", async () => {
  const work = (lease) => store.locks.forceRelease("a").then(() => lease.release());
  expect((await failure(store.locks.run("a", work))).code).toBe("LOCK_LOST");
});

test("the signal of work that throws aborts before the lock is handed on", async () => {
  const proxy = await startProxy(store);
  let signal;
  const abortedAtRelease = gate();
  proxy.once("release", ({ pass }) => {
    abortedAtRelease.open(signal.aborted);
    pass();
  });
  const work = (lease) => {
    signal = lease.signal;
    throw "one of several parts failed";
  };
  await failure(proxy.locks.run("a", work));
  expect([await abortedAtRelease, signal.reason.code]).toEqual([true, "LOCK_LOST"]);
});

test.each([
  ["shorter than the ttl", { maxHold: "1s" }],
  ["of several renewals", { maxHold: "4s", ttl: "3s" }],
])("a maxHold %s ends the lease, with an error that names it", async (_, options) => {
  const run = store.locks.run("a", options, async ({ signal }) => {
    expect(await store.locks.run("a", { wait: "20s" }, () => signal.aborted)).toBe(true);
  });
  expect(await failure(run)).toMatchObject({
    code: "LOCK_LOST",
    keys: ["a"],
    message: expect.stringMatching(/maxHold/),
  });
});

test("a lease that is lost after failed renewals has the last as its cause", async () => {
  const events = [];
  const proxy = await startProxy(store, { locks: { onEvent: (event) => events.push(event) } });
  proxy.always("renew", overQuota);
  const untilLost = ({ signal }) => new Promise((resolve) => signal.addEventListener("abort", resolve));
  const error = await failure(proxy.locks.run("a", { ttl: "3s" }, untilLost));
  const cause = { code: "LOCK_UNAVAILABLE", reason: expect.stringMatching(/max requests/) };
  expect(error).toMatchObject({ code: "LOCK_LOST", cause });
  expect(events[1]).toMatchObject({ type: "renewFailed", keys: ["a"], error: cause });
});

test("an unavailable store is an event, whose error keeps the store's words out of its message", async () => {
  const events = [];
  const proxy = await startProxy(store, { locks: { onEvent: (event) => events.push(event) } });
  proxy.always("*", overQuota);
  const error = await failure(proxy.locks.acquire("a"));
  expect(events).toEqual([
    { type: "unavailable", keys: ["a"], label: "", error },
    expect.objectContaining({ type: "ended", outcome: "unavailable", error }),
  ]);
  expect(error.message).not.toMatch(/max requests/);
});

test.each([
  "ERR Your database has been temporarily rate-limited, please contact support",
  "ERR This database has been suspended for exceeding the defined budget limit",
  "ERR This database has reached current Fixed plan limits",
  "ERR max key size exceeded. Limit: 32768 bytes",
  "ERR max single record size exceeded",
])("the refusal %j is not asked again", async (error) => {
  const proxy = await startProxy(store);
  proxy.always("*", ({ answer }) => answer(400, { error }));
  expect((await failure(proxy.locks.acquire("a", { wait: Infinity }))).reason).toContain(error);
  expect(proxy.requests.filter((name) => name === "acquire")).toHaveLength(1);
});

describe("a release that fails", () => {
  test.each([
    ["after the work", (locks) => locks.run("a", { ttl: "1h" }, () => {})],
    [
      "after work with a minHold threw",
      (locks) => failure(locks.run("a", { minHold: "1h" }, () => Promise.reject(1))),
    ],
  ])("%s is retried until the store is back, and logged where nobody listens", async (_, call) => {
    const log = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => log.mockRestore());
    const proxy = await startProxy(store, { locks: { timeout: 500 } });
    proxy.always("release", serverError);
    await call(proxy.locks);
    expect([(await holders()).length, log.mock.calls.length]).toEqual([1, 1]);
    proxy.heal();
    expect(await store.locks.run("a", { wait: "20s" }, () => "free")).toBe("free");
  });

  test("for a grant that never arrived is retried too", async () => {
    const proxy = await startProxy(store, { locks: { timeout: 500 } });
    proxy.always("acquire", (fault) => fault.apply().then(() => serverError(fault)));
    proxy.always("release", serverError);
    await failure(proxy.locks.tryAcquire("a", { ttl: "1h" }));
    proxy.heal();
    expect(await store.locks.run("a", { wait: "20s" }, () => "free")).toBe("free");
  });

  test("keeps no process alive", async () => {
    const proxy = await startProxy(store);
    proxy.always("release", serverError);
    const program = `import { Redis } from "@upstash/redis"; import { createLocks } from "./src/index.ts";
      const redis = new Redis(${JSON.stringify({ url: proxy.url, token: store.token })});
      await createLocks({ redis, ttl: "1h" }).run("a", () => {});`;
    const flags = ["--import", "tsx", "--input-type=module", "--eval", program];
    const { stderr } = await promisify(execFile)(process.execPath, flags, { timeout: 50_000 });
    expect(stderr).toMatch(/could not release the lock "a"/);
  });
});

describe("a copy of an acquire that the client knows nothing of holds nothing", () => {
  const run =
    (options, work = () => {}) =>
    (locks, key) =>
      locks.run(key, options, work);
  const behindHolder = (call) => async (locks, key) => {
    const holder = await store.locks.acquire(key);
    await call(locks, key, holder);
    await holder.release();
  };
  test.each([
    ["a release", "a", run({})],
    ["a release of several keys", ["a", path("w", "b")], run({})],
    ["a release of a long lease", "a", run({ ttl: "1d" })],
    ["a commit that releases", "a", run({}, (lease) => lease.commit([], { release: true }))],
    [
      "a minHold",
      "a",
      (locks) => locks.run("a", { minHold: 500 }, () => {}).then(() => store.locks.run("a", () => {})),
    ],
    [
      "a transfer",
      "a",
      async (locks) => (await store.locks.adopt(await locks.run("a", (lease) => lease.transfer()))).release(),
    ],
    ["a forced release", "a", (locks) => locks.acquire("a").then(() => store.locks.forceRelease("a"))],
    ["a refusal", "a", behindHolder((locks) => locks.tryAcquire("a"))],
    [
      "a turn in a queue",
      "a",
      behindHolder(async (locks, _, holder) => {
        const calls = [locks.run("a", { wait: "1m" }, () => {})];
        await store.queued("a", 1);
        calls.push(store.locks.run("a", { wait: "1m" }, () => {}));
        await store.queued("a", 2);
        await holder.release();
        await Promise.all(calls);
      }),
    ],
  ])("after %s", async (_, key, call) => {
    const proxy = await startProxy(store);
    const deliverCopy = copying(proxy, "acquire");
    await call(proxy.locks, key);
    await deliverCopy();
    expect(await store.locks.inspect("a")).toMatchObject({ holders: [], waiters: [] });
    const lives = await Promise.all(
      (await store.redis.keys("lockstile:cancelled:*")).map((note) => store.redis.pttl(note)),
    );
    expect(lives.filter((ms) => ms < 60_000 || ms > 1_200_000)).toEqual([]);
  });
});

test("no two requests are alike, so a caching fetch cannot answer for the store", async () => {
  const bodies = [];
  const exec = (command) => {
    bodies.push(JSON.stringify(command));
    return store.redis.exec(command);
  };
  let renewals = 0;
  const locks = createLocks({ redis: { exec }, onEvent: ({ type }) => type === "renewed" && renewals++ });
  await using _lease = await locks.acquire("a", { ttl: "3s" });
  for (const _ of [1, 2]) {
    await failure(locks.acquire("a", { wait: 200 }));
    await locks.inspect("a");
    for await (const key of locks.list()) expect(key).toBe("a");
  }
  await expect.poll(() => renewals).toBeGreaterThan(1);
  expect(new Set(bodies).size).toBe(bodies.length);
});

describe("who is in the way", () => {
  test("a busy error names the one key among four and its holder, and keeps both out of the message", async () => {
    await using seat = await store.locks.acquire("A3", { label: "ada@example.com" });
    const error = await failure(store.locks.acquire(["A1", "A2", "A3", "A4"], { wait: 0 }));
    expect(isLockError(error, "LOCK_BUSY") && error.keys).toEqual(["A1", "A2", "A3", "A4"]);
    expect(error.blockedBy).toMatchObject({
      key: "A3",
      label: "ada@example.com",
      token: seat.token,
      state: "running",
    });
    expect(error.message).toBe("The lock is held");
  });

  test("a nested call on its own key is shown its own token", async () => {
    await store.locks.run("a", async ({ token }) => {
      expect((await failure(store.locks.run("a", { wait: 0 }, () => {}))).blockedBy.token).toBe(token);
    });
  });

  test.each([
    ["An ancestor", path("w", 1), path("w", 1, "tea")],
    ["A descendant", ["other", path("w", 1, "tea", "green")], path("w", 1)],
  ])("%s is named with its key and label, in the error and by inspect", async (relation, held, asked) => {
    await using lease = await store.locks.acquire(held, { label: "stock-take" });
    const blocker = { key: [held].flat().at(-1), label: "stock-take", token: lease.token, state: "running" };
    const error = await failure(store.locks.acquire(asked, { wait: 0 }));
    expect(error).toMatchObject({ blockedBy: blocker, message: expect.stringMatching(`^${relation}`) });
    expect(await store.locks.inspect(asked)).toMatchObject({ holders: [], blockedBy: [blocker] });
  });

  test("inspect leaves out related waiters, and tells a resting minHold and its age", async () => {
    await store.locks.run(
      path("w", "tea"),
      { minHold: "1m" },
      () => new Promise((resolve) => setTimeout(resolve, 60)),
    );
    const cancel = new AbortController();
    const waiter = failure(store.locks.acquire(path("w", "tea"), { wait: "1m", signal: cancel.signal }));
    await store.queued(path("w", "tea"), 1);
    const { blockedBy } = await store.locks.inspect("w");
    expect(blockedBy).toMatchObject([{ state: "resting" }]);
    expect(blockedBy[0].age).toBeGreaterThanOrEqual(50);
    cancel.abort();
    await waiter;
  });
});

test("an error in a script names its file and line", async () => {
  await store.redis.set("lockstile:lock-counter", "many");
  const { reason } = await failure(createLocks({ redis: store.redis, timeout: 1000 }).tryAcquire("a"));
  const [, line] = /lua\/lock\/include\/tokens\.lua:(\d+)/.exec(reason) ?? [];
  const source = readFileSync("lua/lock/include/tokens.lua", "utf8");
  expect(source.split("\n")[line - 1]).toContain("call.get(counter)");
});
