// Every kind of call of one release, in one queue with the other release's callers.
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "@upstash/redis";
import { describe, expect, test, vi } from "vitest";
import { isFree } from "../support/locks.js";
import { failure, gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { inLine } from "../support/queue.js";
import { useStore } from "../support/store.js";
import { BOTH_WAYS, useReleases } from "./releases.js";

const store = useStore();
const releases = useReleases(store);

/** Longer than a key may stand free before a caller passes waiters that do not take their turn. */
const PAST_THE_STALL = 4500;

/** Each runs the work under the lock "a". */
const CALLS = {
  run: (locks, work) => locks.run("a", work),
  once: (locks, work) => locks.once("a", work),
  batch: (locks, work) =>
    locks.batch(
      { name: "n", key: "a", captures: locks === releases.new.locks ? [] : undefined },
      async () => [await work()],
    )(0),
  async "a reservation's step"(locks, work) {
    const reservation = locks.reservation("a", "id");
    await reservation.take({ for: "1m", wait: "1m" });
    return reservation.run(work).finally(() => reservation.release());
  },
};

describe.each(BOTH_WAYS)("the %s code, beside the %s", (ownName, otherName) => {
  const [own, other] = [releases[ownName], releases[otherName]];

  describe.each(Object.entries(CALLS))("%s", (name, call) => {
    test("goes after the other's earlier waiter, and before its later one", async () => {
      const served = [];
      const run = (label) => () => other.locks.run("a", () => served.push(label));
      await inLine(store, "a", [
        run("before"),
        () => call(own.locks, () => served.push("own")),
        run("after"),
      ]);
      expect(served).toEqual(["before", "own", "after"]);
    });

    test("excludes the other from its key and below it, until it is over", async () => {
      const tries = () => Promise.all(["a", other.path("a", 1)].map((key) => isFree(other.locks, key)));
      expect(await call(own.locks, tries)).toEqual([false, false]);
      expect(await isFree(other.locks, "a")).toBe(true);
    });

    test("is stopped by the other's forced release", async () => {
      const forced = [];
      const force = async () => forced.push(...(await other.locks.forceRelease("a")));
      const { code } = await failure(call(own.locks, force));
      expect([forced.length, code]).toEqual([1, name === "batch" ? "LOCK_BATCH_FAILED" : "LOCK_LOST"]);
      expect(await isFree(other.locks, "a")).toBe(true);
    });

    test.each(["run", "once"])("ends with a hint to the other's waiting %s", async (waiterName) => {
      const proxy = await startProxy(store);
      const [started, mayEnd, hinted] = [gate(), gate(), gate()];
      let heard = "";
      proxy.always("subscribe", ({ pass, response }) => {
        response.on("pipe", (stream) => stream.on("data", (chunk) => (heard += chunk)));
        pass();
      });
      const holder = call(own.locks, () => {
        started.open();
        return mayEnd;
      });
      await started;
      const waiter = CALLS[waiterName](other.connect(proxy.url), () => "served");
      await expect.poll(() => heard).toMatch(/subscribe,/);

      // An ask that got the lock would close the stream ahead of the hint.
      proxy.always("*", ({ pass }) => hinted.then(pass));
      mayEnd.open("served");
      await expect.poll(() => heard).toMatch(/message,lockstile:\w+,0\n/);
      hinted.open();
      expect(await Promise.all([holder, waiter])).toEqual(["served", "served"]);
    });
  });

  describe("a reservation", () => {
    test("is found, extended, used and ended by the other", async () => {
      const seatsOf = ({ locks, path }) => locks.reservation(["a", path("row", 1)], "cart");
      const { token } = await seatsOf(own).take({ for: "1m" });
      expect(await seatsOf(other).take({ for: "1m" })).toMatchObject({ token });
      expect((await seatsOf(other).extend("1h")).timeLeft).toBeGreaterThan(60_000);
      for (const release of [other, own])
        await seatsOf(release).run((lease) => lease.commit([["INCR", "steps"]]));
      expect([await store.redis.get("steps"), await isFree(own.locks, "row")]).toEqual(["2", false]);
      expect(await seatsOf(other).release()).toBe(true);
      expect((await failure(seatsOf(own).run(() => {}))).code).toBe("LOCK_LOST");
      expect(await isFree(own.locks, ["a", "row"])).toBe(true);
    });

    test("runs one step at a time, whichever release starts it", async () => {
      const [seat, same] = [own, other].map(({ locks }) => locks.reservation("a", "cart"));
      await seat.take({ for: "1m" });
      const second = await seat.run(() => failure(same.run({ wait: 100 }, () => {})));
      expect(second.code).toBe("LOCK_BUSY");
    });

    test("keeps the other's waiter out between its steps, and outlives that waiter's sweeps", async () => {
      const seats = own.locks.reservation(["a", own.path("row", 1)], "id");
      const reserved = await seats.take({ for: "1m" });
      const work = vi.fn();
      const waiter = other.locks.run("a", work);
      await store.queued("a", 1);
      await failure(seats.run(() => Promise.reject(new Error("declined"))));
      await sleep(PAST_THE_STALL);
      expect(await isFree(other.locks, "row")).toBe(false);
      expect(await other.locks.inspect("a")).toMatchObject({
        holders: [{ state: "reserved" }],
        waiters: [{}],
      });
      const stepToken = await seats.run((lease) => lease.token);
      expect(work).not.toHaveBeenCalled();
      await seats.release();
      await waiter;
      expect(work).toHaveBeenCalledOnce();
      const { token } = work.mock.calls[0][0];
      expect([token > reserved.token, token > stepToken]).toEqual([true, true]);
    });

    test("lets the other's waiter in at its end, and has no step after it", async () => {
      const seat = own.locks.reservation("a", "id");
      await seat.take({ for: "300ms" });
      await using _lease = await other.locks.acquire("a");
      expect((await failure(seat.run(() => {}))).code).toBe("LOCK_LOST");
      expect([await seat.release(), (await other.locks.inspect("a")).holders.length]).toEqual([false, 1]);
    });

    test("counts toward a limit with the other's holders", async () => {
      const take = (id) => own.locks.reservation("a", id).take({ for: "1m", limit: 2 });
      await take("first");
      await using _lease = await other.locks.acquire("a", { limit: 2, wait: 0 });
      expect(await isFree(other.locks, "a", { limit: 2 })).toBe(false);
      expect((await failure(take("second"))).code).toBe("LOCK_BUSY");
    });
  });

  test.each([
    ["a holder of the same key", () => ["a", "a", "a"]],
    ["a holder below it, while a sibling stands free", ({ path }) => [path("a", 1), "a", path("a", 2)]],
    ["its other key, while this one stands free", () => ["b", ["a", "b"], "a"]],
    ["its other key, while the ancestor stands free", ({ path }) => ["b", [path("a", 1), "b"], "a"]],
    ["a waiter that is itself blocked elsewhere", () => ["c", ["a", "b"], "a", ["b", "c"]]],
  ])("a caller does not pass the other's live waiter that waits for %s", async (_, keys) => {
    const [held, waitedFor, , between] = keys(other);
    const asked = keys(own)[2];
    const served = [];
    const holder = await other.locks.acquire(held);
    const calls = [];
    async function join(locks, key, name) {
      calls.push(locks.run(key, { label: name }, () => served.push(name)));
      const labels = async () => (await locks.inspect([key].flat()[0])).waiters.map(({ label }) => label);
      await expect.poll(labels).toContain(name);
    }
    if (between) await join(other.locks, between, "between");
    await join(other.locks, waitedFor, "earlier");
    await join(own.locks, asked, "later");
    await sleep(PAST_THE_STALL);
    expect([served, await isFree(own.locks, asked)]).toEqual([[], false]);
    await holder.release();
    await Promise.all(calls);
    expect(served.slice(-2)).toEqual(["earlier", "later"]);
  });

  test("a caller does not pass the other's line while it moves, for longer than a stall lasts", async () => {
    const served = [];
    const slowly = (at) => () => other.locks.run("a", () => sleep(600).then(() => served.push(at)));
    const line = [0, 1, 2, 3, 4, 5, 6, 7];
    await inLine(store, "a", [...line.map(slowly), () => own.locks.run("a", () => served.push("own"))]);
    expect(served).toEqual([...line, "own"]);
  });

  test("a caller does not pass the other's waiter when the key has stood free twice, with a long hold in between", async () => {
    const [first, second] = [await startProxy(store), await startProxy(store)];
    const holder = await other.locks.acquire("a");
    const nextHolder = other.connect(first.url).acquire("a");
    await store.queued("a", 1);
    const last = other.connect(second.url).run("a", () => "served");
    await store.queued("a", 2);

    /** Asks between the release and the next waiter's grant. */
    async function askWhileFree(lease, waitersProxy) {
      const asked = gate();
      waitersProxy.always("*", ({ pass }) => asked.then(pass));
      await lease.release();
      const wasFree = await isFree(own.locks, "a");
      const { code } = await failure(own.locks.acquire("a", { wait: 100 }));
      asked.open();
      return [wasFree, code];
    }
    expect(await askWhileFree(holder, first)).toEqual([false, "LOCK_BUSY"]);
    await nextHolder;
    await sleep(PAST_THE_STALL);
    expect(await askWhileFree(await nextHolder, second)).toEqual([false, "LOCK_BUSY"]);
    expect(await last).toBe("served");
  });

  test("different limits never let in more than the smallest", async () => {
    await using _small = await other.locks.acquire("a", { limit: 2 });
    await using _large = await own.locks.acquire("a", { limit: 3 });
    expect(await isFree(own.locks, "a", { limit: 3 })).toBe(false);
    expect(await isFree(other.locks, "a", { limit: 2 })).toBe(false);
  });
});

test("a new caller does not pass distant old waiters, whose quick turns leave the key nearly always free", async () => {
  const { old, new: current } = releases;
  const redis = new Redis({ url: store.url, token: store.token });
  const travel = vi.fn();
  const distant = () =>
    old.createLocks({
      wait: "1m",
      redis: {
        async exec(command) {
          const isAsk = command.includes("intent");
          if (isAsk) await travel();
          return redis.exec(command);
        },
      },
    });
  const line = Array.from({ length: 24 }, (_, at) => at);
  const served = [];
  const holder = await old.locks.acquire("a");
  const calls = [];
  for (const at of [...line, "new"]) {
    calls.push((at === "new" ? current.locks : distant()).run("a", () => served.push(at)));
    await store.queued("a", calls.length);
  }
  travel.mockClear().mockImplementation(() => sleep(400));
  await holder.release();
  await Promise.all(calls);
  expect(served).toEqual([...line, "new"]);
  expect(travel).toHaveBeenCalled();
});
