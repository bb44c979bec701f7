import { once } from "node:events";
import { createLocks, field, LockBusyError, path } from "lockstile";
import { describe, expect, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { drivers } from "./drivers.js";
import { isHeld, refusedLocks, useErrorLog } from "./support.js";

const store = useStore();
const logged = useErrorLog();

describe.each(drivers)("$name", ({ name, make, http = false, hasLease = true, hasOnBusy = true }) => {
  const adapt = (options, work) => make({ locks: store.locks, key: "k", ...options }, work);
  const held = (key) => isHeld(store.locks, key);

  /** An HTTP caller is answered. Anyone else gets the error itself. */
  async function expectRefusal(call, code, statusCode) {
    const error = await failure(call);
    expect(error).toMatchObject({ code, statusCode });
    expect(error.answered ?? false).toBe(http);
    if (http) expect(error.retryAfter).toBe(statusCode === 400 ? undefined : "1");
    return error;
  }

  /** Starts calls that stay in their handler until `leave` opens. */
  function occupy(options) {
    const leave = gate();
    const inside = [];
    const call = adapt({ wait: "15s", ...options }, async ({ name }) => {
      inside.push(name);
      await leave;
    });
    return { call, inside, leave };
  }

  test("overlapping calls lose no update", async () => {
    const call = adapt({ key: ({ sku }) => sku, wait: "15s" }, async () => {
      await store.redis.set("count", Number(await store.redis.get("count")) + 1);
    });
    await Promise.all(Array.from({ length: 6 }, () => call({ sku: "tea" })));
    expect(Number(await store.redis.get("count"))).toBe(6);
  });

  test("holds during the work, returns its result and has released by then, in two requests", async () => {
    const { locks, requests } = await startProxy(store);
    expect(await adapt({ locks }, async () => ({ held: await held() }))({})).toEqual({ held: true });
    expect(requests).toEqual(["acquire", "release"]);
    expect(await held()).toBe(false);
  });

  test("releases when the work throws, and passes the very error on", async () => {
    const error = new Error("boom");
    expect(await failure(adapt({}, () => Promise.reject(error))({}))).toBe(error);
    expect(await held()).toBe(false);
  });

  test("a refused caller runs nothing, and the holder keeps its lock", async () => {
    const { token } = await store.locks.acquire("k");
    const work = vi.fn();
    await expectRefusal(adapt({ wait: 0 }, work)({}), "LOCK_BUSY", 409);
    expect(work).not.toHaveBeenCalled();
    expect(await store.locks.inspect("k")).toMatchObject({ holders: [{ token }], waiters: [] });
  });

  test.runIf(hasOnBusy)("onBusy replaces the answer", async () => {
    await store.locks.acquire("k");
    const call = adapt({ wait: 0, onBusy: async (error) => ({ skipped: error.code }) }, vi.fn());
    expect(await call({})).toEqual({ skipped: "LOCK_BUSY" });
  });

  test("a store that is down is not busy, and no work runs", async () => {
    const never = vi.fn();
    const call = adapt({ locks: await refusedLocks(store), onBusy: hasOnBusy ? never : undefined }, never);
    await expectRefusal(call({}), "LOCK_UNAVAILABLE", 503);
    expect(never).not.toHaveBeenCalled();
  });

  test("the store's words reach the operator once, and never an HTTP caller", async () => {
    const events = [];
    const locks = await refusedLocks(store, { onEvent: (event) => events.push(event) });
    const { message, reason } = await failure(adapt({ locks }, vi.fn())({}));
    const quote = expect.stringContaining("WRONGPASS");
    expect(events).toMatchObject([{ type: "unavailable", error: { reason: quote } }, { type: "ended" }]);
    // An error that is thrown is logged by whoever catches it.
    expect({ logged, reason }).toEqual(http ? { logged: [quote] } : { logged: [], reason: quote });
    if (http) expect(message).toBe("The lock store is unavailable");
  });

  test.runIf(http)("a busy answer names neither the key nor the holder, and is not logged", async () => {
    await store.locks.acquire("k", { label: "alice" });
    expect(await failure(adapt({ wait: 0 }, vi.fn())({}))).toEqual({
      answered: true,
      statusCode: 409,
      retryAfter: "1",
      code: "LOCK_BUSY",
      message: "The lock is held",
    });
    expect(logged).toEqual([]);
  });

  test.runIf(http)("a field that the key function misses is logged with the place where it is", async () => {
    const keyWithTypo = (input) => input.itme.sku;
    await expectRefusal(adapt({ key: keyWithTypo }, vi.fn())({ item: { sku: "tea" } }), "LOCK_BAD_KEY", 400);
    expect(logged).toEqual([expect.stringMatching(/reading 'sku'.*keyWithTypo/s)]);
  });

  test.each([
    ["calls a method that does not exist", ({ sku }) => sku.toLowercase()],
    ["constructs what is no class", ({ sku }) => new sku.length()],
    ["writes to a frozen object", (input) => (Object.freeze(input).sku = "jam")],
  ])("a key function that %s is the server's fault, and its error is passed on", async (_, key) => {
    const error = await failure(adapt({ key }, vi.fn())({ sku: "tea" }));
    expect([error.name, error.statusCode]).toEqual(["TypeError", undefined]);
  });

  test.each([
    ["missing", () => undefined],
    ["the Redis client", () => store.redis],
  ])("refuses locks that is %s when it is made", (_, locks) => {
    expect(() => adapt({ locks: locks() }, vi.fn())).toThrow("locks must come from createLocks()");
  });

  test("a step on a reservation that is over is a 410", async () => {
    const error = await failure(adapt({}, () => store.locks.reservation("seat", "order-1").run(vi.fn()))({}));
    expect(error).toMatchObject({ code: "LOCK_LOST", statusCode: 410 });
    // The Hono driver has an error handler of its own.
    expect(error.answered ?? false).toBe(http && name !== "Hono");
    expect(await held()).toBe(false);
  });

  describe("ends in one event", () => {
    const boom = new Error("boom");

    async function endings(options, work) {
      const events = [];
      const locks = createLocks({ redis: store.redis, onEvent: (event) => events.push(event) });
      await adapt({ locks, wait: 0, ...options }, work)({}).catch(() => {});
      return events.filter(({ type }) => type === "ended");
    }

    test("ok, for work that returns", async () => {
      expect(await endings({}, () => "done")).toMatchObject([{ call: "run", outcome: "ok", keys: ["k"] }]);
    });

    test("failed, with the error that the work threw", async () => {
      expect(await endings({}, () => Promise.reject(boom))).toMatchObject([
        { outcome: "failed", error: boom },
      ]);
    });

    test.runIf(http)("failed for a 5xx, and ok for a 4xx", async () => {
      expect(await endings({}, () => ({ status: 502 }))).toMatchObject([{ outcome: "failed" }]);
      expect(await endings({}, () => ({ status: 404 }))).toMatchObject([{ outcome: "ok" }]);
    });

    test("busy, also where onBusy answers", async () => {
      await store.locks.acquire("k");
      const onBusy = hasOnBusy ? () => "later" : undefined;
      expect(await endings({ onBusy }, vi.fn())).toMatchObject([{ outcome: "busy" }]);
    });

    test("lost, for work that returns after a loss", async () => {
      expect(await endings({}, () => store.locks.forceRelease("k"))).toMatchObject([{ outcome: "lost" }]);
    });

    test.runIf(hasLease)("commitFailed, also where the work catches the error", async () => {
      await store.redis.set("text", "a");
      for (const onError of [undefined, () => {}]) {
        const work = (_, lease) => lease.commit([["INCR", "text"]]).catch(onError);
        expect(await endings({}, work)).toMatchObject([{ outcome: "commitFailed" }]);
      }
    });

    test("failed, for a key function that throws", async () => {
      expect(await endings({ key: () => Promise.reject(boom) }, vi.fn())).toMatchObject([
        { outcome: "failed", error: boom },
      ]);
    });

    test("badKey, where the key is missing or its function trips over the input", async () => {
      expect(await endings({ key: ({ item }) => item.sku }, vi.fn())).toMatchObject([{ outcome: "badKey" }]);
      expect(await endings({ key: () => undefined }, vi.fn())).toMatchObject([{ outcome: "badKey" }]);
    });
  });

  test("with a limit, a run that throws keeps its minHold", async () => {
    const work = vi.fn().mockRejectedValue(new Error("boom"));
    const call = adapt({ limit: 2, minHold: "10m" }, work);
    for (const _ of [1, 2]) await expect(call({})).rejects.toThrow("boom");
    await expectRefusal(call({}), "LOCK_BUSY", 409);
    expect(work).toHaveBeenCalledTimes(2);
  });

  test("with maxWaiters, a call that finds the queue full is busy without waiting", async () => {
    const { call, inside, leave } = occupy({ maxWaiters: 1, wait: "1h" });
    const calls = [call({})];
    await expect.poll(() => inside.length).toBe(1);
    calls.push(call({}));
    await store.queued("k", 1);
    await expectRefusal(call({}), "LOCK_BUSY", 409);
    leave.open();
    await Promise.all(calls);
    expect(inside).toHaveLength(2);
  });

  test("maxHold ends the lease under a handler that hangs, and the error names it", async () => {
    const [entered, leave] = [gate(), gate()];
    const work = (_, lease) => {
      entered.open();
      return Promise.all([leave, lease && once(lease.signal, "abort")]);
    };
    const outcome = failure(adapt({ maxHold: "1500ms", ttl: "1h" }, work)({}));
    await entered;
    await expect.poll(held).toBe(false);
    leave.open();
    expect(await outcome).toMatchObject({ code: "LOCK_LOST", message: expect.stringContaining("maxHold") });
  });

  test.runIf(hasLease)(
    "work that throws has its signal aborted, since parts of it may still run",
    async () => {
      let signal;
      const work = (_, lease) => {
        signal = lease.signal;
        throw new Error("boom");
      };
      await expect(adapt({}, work)({})).rejects.toThrow("boom");
      expect(signal.aborted).toBe(true);
    },
  );

  test.runIf(hasLease)("a failing commit that the work did not await fails the call", async () => {
    await store.redis.set("text", "a");
    const call = adapt({}, (_, lease) => void lease.commit([["INCR", "text"]]));
    await expect(call({})).rejects.toMatchObject({ code: "LOCK_COMMIT_FAILED" });
    expect(await held()).toBe(false);
  });

  test("a busy lock inside the work is the work's own error", async () => {
    const error = new LockBusyError("another key");
    const onBusy = hasOnBusy ? vi.fn() : undefined;
    expect(await failure(adapt({ onBusy }, () => Promise.reject(error))({}))).toBe(error);
    expect(onBusy?.mock.calls ?? []).toEqual([]);
  });

  test.each([
    ["lacks the field", { key: ({ sku }) => sku }, "not undefined"],
    ["lacks the field's parent", { key: ({ item }) => item.sku }, "'sku'"],
    ["lacks a path's segment", { key: ({ sku }) => path("stock", sku) }, "not undefined"],
    ["lacks what read needs", { read: ({ items }) => items.map(String) }, "'map'"],
    ["holds bad JSON", { key: ({ text }) => JSON.parse(text).sku }, "does not parse"],
    ["is no URL", { key: ({ text }) => new Request(`http://u:${text}@127.0.0.1`).url }, "does not parse"],
    ["holds an object", { key: ({ object }) => object }, "not object"],
  ])("input that %s is a bad key, and nothing is sent", async (_, options, cause) => {
    const { locks, requests } = await startProxy(store);
    const work = vi.fn();
    const call = adapt({ locks, ...options }, work)({ text: "secret", object: {} });
    const { message } = await expectRefusal(call, "LOCK_BAD_KEY", 400);
    expect(message).toContain(cause);
    expect(message).not.toContain("secret");
    expect([...requests, ...work.mock.calls]).toEqual([]);
  });

  test.each([new Error("no such tenant"), new TypeError("fetch failed", { cause: new Error("ECONNRESET") })])(
    "a key function's own %s is not blamed on the caller",
    async (error) => {
      expect(await failure(adapt({ key: () => Promise.reject(error) }, vi.fn())({}))).toBe(error);
    },
  );

  test("a lost lease rejects though the work returned, and spares the next holder", async () => {
    const call = adapt({}, async () => {
      await store.locks.forceRelease("k");
      await store.locks.acquire("k");
    });
    const error = await failure(call({}));
    expect([error.code, error.answered]).toEqual(["LOCK_LOST", undefined]);
    expect(await held()).toBe(true);
  });

  test("the work's error wins over a loss", async () => {
    const error = new Error("boom");
    const call = adapt({}, () => store.locks.forceRelease("k").then(() => Promise.reject(error)));
    expect(await failure(call({}))).toBe(error);
  });

  test("a release that fails leaves the result alone", async () => {
    const events = [];
    const proxy = await startProxy(store, { locks: { onEvent: ({ type }) => events.push(type) } });
    proxy.always("release", ({ answer }) => answer(401, { error: "WRONGPASS" }));
    expect(await adapt({ locks: proxy.locks }, () => "done")({})).toBe("done");
    expect(events).toEqual(["acquired", "releaseFailed", "ended"]);
  });

  test("when skips the lock only where it returns false", async () => {
    const call = adapt({ when: async ({ skip }) => (skip ? false : undefined) }, async (_, lease) => ({
      held: await held(),
      lease: Boolean(lease),
    }));
    expect(await call({ skip: true })).toEqual({ held: false, lease: false });
    expect(await call({})).toEqual({ held: true, lease: hasLease });
  });

  test("a key and a label stay as they were written", async () => {
    const text = 'a/b:%2F"\r\n茶*';
    const call = adapt({ key: ({ text }) => text, label: ({ text }) => text }, () =>
      store.locks.inspect(text),
    );
    expect((await call({ text })).holders).toMatchObject([{ label: text }]);
  });

  test.each([
    [{ wiat: "1s" }, "wiat"],
    [{ ttl: 30 }, "ttl"],
    [{ read: "stock" }, "read"],
    [{ when: true }, "when"],
    [{ onBusy: "skip" }, "onBusy"],
    [{ deadline: 1 }, "deadline"],
    [{ key: undefined }, "lock key"],
    [{ maxHold: 30 }, "maxHold"],
    [{ maxWaiters: -1 }, "maxWaiters"],
  ])("refuses %o when it is made", (options, name) => {
    expect(() => adapt(options, vi.fn())).toThrow(name);
  });

  test("an unknown option is named, beside the options that this adapter takes", async () => {
    const { message } = await failure((async () => adapt({ onbusy() {} }, vi.fn()))());
    const [unknown, known] = message.split(". The options are ");
    expect(unknown).toBe('Unknown option "onbusy"');
    const names = known.split(", ");
    expect(names).toEqual(expect.arrayContaining(["locks", "key", "when", "maxHold", "maxWaiters"]));
    expect(names.filter((name) => ["onBusy", "signal", "deadline"].includes(name))).toEqual(
      hasOnBusy ? ["onBusy"] : [],
    );
  });

  test.runIf(hasLease)("reads a field of a hash, and does not overwrite a restock of it", async () => {
    const stockOf = ({ sku }) => field(`item:${sku}`, "stock");
    const sell = adapt({ read: (order) => [stockOf(order)] }, async (order, lease) => {
      if (order.meetsRestock) await store.redis.hincrby("item:tea", "stock", 10);
      await lease.commit([["HSET", "item:tea", "stock", Number(lease.value(stockOf(order))) - 1]]);
    });
    await store.redis.hset("item:tea", { stock: 5 });
    await sell({ sku: "tea" });
    const { code } = await failure(sell({ sku: "tea", meetsRestock: true }));
    expect([code, Number(await store.redis.hget("item:tea", "stock"))]).toEqual(["LOCK_COMMIT_FAILED", 14]);
  });

  test.runIf(hasLease)("reads, commits and releases in two requests", async () => {
    await store.redis.set("stock:tea", 10);
    const { locks, requests } = await startProxy(store);
    await adapt({ locks, read: ({ sku }) => [`stock:${sku}`] }, (_, lease) =>
      lease.commit([["SET", "stock:tea", lease.values[0] - 1]], { release: true }),
    )({ sku: "tea" });
    expect(Number(await store.redis.get("stock:tea"))).toBe(9);
    expect(requests).toEqual(["acquire", "commit"]);
    expect(await held()).toBe(false);
  });

  test("a path excludes its ancestor and not its sibling", async () => {
    const { call, inside, leave } = occupy({ key: ({ segments }) => path(...segments) });
    const siblings = ["tea", "jam"].map((name) => call({ name, segments: ["shop", name] }));
    await expect.poll(() => inside.toSorted()).toEqual(["jam", "tea"]);
    const ancestor = call({ name: "all", segments: ["shop"] });
    await store.queued("shop", 1);
    expect(inside).toHaveLength(2);
    leave.open();
    await Promise.all([...siblings, ancestor]);
    expect(inside[2]).toBe("all");
  });

  test("shared calls run together and keep a writer out", async () => {
    const { call, inside, leave } = occupy({ mode: "shared" });
    const calls = [call({}), call({}), call({})];
    await expect.poll(() => inside.length).toBe(3);
    expect(await store.locks.tryAcquire("k")).toBeNull();
    leave.open();
    await Promise.all(calls);
    expect(await held()).toBe(false);
  });

  test("a limit lets in that many and queues the next", async () => {
    const { call, inside, leave } = occupy({ limit: 2 });
    const calls = [call({}), call({}), call({})];
    await store.queued("k", 1);
    await expect.poll(() => inside.length).toBe(2);
    leave.open();
    await Promise.all(calls);
    expect(inside).toHaveLength(3);
  });

  test("with minHold a repeated tick runs once, and the hold outlasts the deadline", async () => {
    const work = vi.fn();
    const call = adapt({ minHold: "10m" }, work);
    await call({});
    await expectRefusal(call({}), "LOCK_BUSY", 409);
    expect(work).toHaveBeenCalledOnce();
    expect((await store.locks.inspect("k")).holders[0].timeLeft).toBeGreaterThan(300_000);
  });

  test("with minHold a run that throws can be retried at once", async () => {
    const call = adapt(
      { minHold: "10m" },
      vi.fn().mockRejectedValueOnce(new Error("boom")).mockReturnValue("done"),
    );
    await expect(call({})).rejects.toThrow("boom");
    expect(await call({})).toBe("done");
  });

  test.runIf(hasLease)(
    "minHold outlasts a throw after a commit that released, as in a redirect",
    async () => {
      const work = vi.fn(async (_, lease) => {
        await lease.commit([["INCR", "orders"]], { release: true });
        throw new Error("NEXT_REDIRECT");
      });
      const call = adapt({ minHold: "10m" }, work);
      await expect(call({})).rejects.toThrow("NEXT_REDIRECT");
      await expectRefusal(call({}), "LOCK_BUSY", 409);
      expect(work).toHaveBeenCalledOnce();
    },
  );

  test.runIf(http)("with minHold a 5xx frees the lock and a 4xx does not", async () => {
    const call = adapt({ minHold: "10m" }, (input) => input);
    expect(await call({ status: 502 })).toEqual({ status: 502 });
    expect(await held()).toBe(false);
    await call({ status: 499 });
    expect(await held()).toBe(true);
  });

  test.runIf(hasLease)("a transferred lease outlives the call and is adopted", async () => {
    const call = adapt({}, async (_, lease) => ({ token: lease.token, text: await lease.transfer() }));
    const { token, text } = await call({});
    expect(await held()).toBe(true);
    const adopted = await store.locks.adopt(text);
    expect(adopted.token).toBe(token);
    await adopted.release();
    expect(await held()).toBe(false);
  });

  test("knows the errors of a second copy of the library by their code", async () => {
    vi.resetModules();
    const copy = await import("lockstile");
    expect(copy.LockBusyError).not.toBe(LockBusyError);
    await store.locks.acquire("k");
    const locks = copy.createLocks({ redis: store.redis });
    await expectRefusal(adapt({ locks, wait: 0 }, vi.fn())({}), "LOCK_BUSY", 409);
  });
});
