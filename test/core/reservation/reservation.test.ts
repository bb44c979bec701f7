import { LockKeyError, path } from "lockstile";
import { describe, expect, test } from "vitest";
import { failure, gate } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { createStage, holding } from "../simulated.js";
import { copying, hang, loseReply, serverError, sleep } from "../support.js";

const store = useStore();
const seats = (id = "cart", locks = store.locks) => locks.reservation(["A1", path("hall", "A2")], id);
const holder = async () => (await store.locks.inspect("A1")).holders[0];
const TEN_MINUTES = { for: "10m" };

test("it keeps others out from take to release, with no process alive for it", async () => {
  const { locks, requests } = await startProxy(store);
  const { token, timeLeft } = await seats("cart", locks).take({ ...TEN_MINUTES, label: "Ada's cart" });
  expect([timeLeft, requests]).toEqual([600_000, ["reserve"]]);
  const busy = await failure(seats("other").take(TEN_MINUTES));
  expect(busy.blockedBy).toMatchObject({ key: "A1", token, label: "Ada's cart", state: "reserved" });
  expect(await store.locks.tryAcquire("hall")).toBe(null);
  expect([await seats().release(), await seats().release()]).toEqual([true, false]);
  await using _free = await store.locks.acquire(["A1", "hall"], { wait: 0 });
});

test("a repeat, also a concurrent one or with the keys in another order, gets the same token and end", async () => {
  const taken = await Promise.all([1, 2, 3].map(() => seats().take(TEN_MINUTES)));
  taken.push(await store.locks.reservation([path("hall", "A2"), "A1"], "cart").take({ for: "1h" }));
  expect(new Set(taken.map(({ token }) => token)).size).toBe(1);
  expect(taken.at(-1).timeLeft).toBeLessThanOrEqual(600_000);
});

test("two waiting takes of one id both get the one reservation", async () => {
  const other = await store.locks.acquire("A1");
  const takes = [1, 2].map(() => seats().take({ ...TEN_MINUTES, wait: "1m" }));
  await store.queued("A1", 2);
  await other.release();
  const [first, second] = await Promise.all(takes);
  expect(second.token).toBe(first.token);
  expect(await store.locks.inspect("A1")).toMatchObject({ holders: [{ token: first.token }], waiters: [] });
});

test("a cancelled take leaves the queue", async () => {
  await using _other = await store.locks.acquire("A1");
  const cancel = new AbortController();
  const take = failure(seats().take({ ...TEN_MINUTES, wait: "1m", signal: cancel.signal }));
  await store.queued("A1", 1);
  cancel.abort("stop");
  expect([await take, (await store.locks.inspect("A1")).waiters]).toEqual(["stop", []]);
});

test("with a limit it caps concurrent jobs, and a repeat takes no second place", async () => {
  const take = (id) => store.locks.reservation("jobs", id).take({ ...TEN_MINUTES, limit: 2 });
  await Promise.all([take(1), take(1), take(2)]);
  expect((await failure(take(3))).code).toBe("LOCK_BUSY");
  await store.locks
    .reservation("jobs", "1")
    .run((lease) => expect(lease.commit([])).rejects.toThrow(/exclusive/));
  await store.locks.reservation("jobs", 1).release();
  await take(3);
});

test("it ends by itself, and then a step or an extension is answered 410", async () => {
  await seats().take({ for: 200 });
  await store.locks.run("A1", { wait: "20s" }, () => {});
  const gone = { name: "LockLostError", code: "LOCK_LOST", statusCode: 410, expose: true };
  expect(await failure(seats().run(() => {}))).toMatchObject(gone);
  expect(await failure(seats().extend("1m"))).toMatchObject(gone);
});

test("extend moves the end, never earlier", async () => {
  await seats().take(TEN_MINUTES);
  expect((await seats().extend("1h")).timeLeft).toBe(3_600_000);
  expect((await seats().extend("1m")).timeLeft).toBeGreaterThan(3_000_000);
});

describe("a step", () => {
  test("reads and commits, and does not move the end", async () => {
    const { token } = await seats().take(TEN_MINUTES);
    for (const expected of [null, "1"]) {
      await seats().run({ read: ["x"], ttl: "1h" }, async (lease) => {
        expect([lease.value("x"), (await holder()).state]).toEqual([expected, "running"]);
        await lease.commit([["INCR", "x"]]);
      });
    }
    expect(await holder()).toMatchObject({ token, state: "reserved" });
    expect((await holder()).timeLeft).toBeLessThanOrEqual(600_000);
    expect(await store.locks.tryAcquire("hall")).toBe(null);
  });

  test.each([
    ["throws", () => Promise.reject(new Error("declined"))],
    ["fails in a commit that would release", (lease) => lease.commit([["NO-SUCH", "x"]], { release: true })],
  ])("that %s keeps the reservation", async (_, work) => {
    await seats().take(TEN_MINUTES);
    await failure(seats().run(work));
    expect(await seats().run({ wait: 0 }, () => "paid")).toBe("paid");
  });

  test("that cannot read its key, or is cancelled as it begins, keeps the reservation", async () => {
    await seats().take(TEN_MINUTES);
    await store.redis.sadd("x", 1);
    expect(await failure(seats().run({ read: ["x"] }, () => {}))).toBeInstanceOf(TypeError);
    const proxy = await startProxy(store);
    const cancel = new AbortController();
    proxy.once("beginStep", ({ apply }) => apply().then(() => cancel.abort("stop")));
    expect(await failure(seats("cart", proxy.locks).run({ signal: cancel.signal }, () => {}))).toBe("stop");
    expect(await seats().run({ wait: "20s" }, () => "paid")).toBe("paid");
  });

  test.each([
    ["release()", (lease) => lease.release()],
    ["a commit that releases", (lease) => lease.commit([], { release: true })],
  ])("ends the reservation by %s", async (_, work) => {
    await seats().take(TEN_MINUTES);
    await seats().run(work);
    expect([await holder(), await seats().release()]).toEqual([undefined, false]);
  });

  test("waits for the one before it, or is busy", async () => {
    await seats().take(TEN_MINUTES);
    const order = [];
    let second;
    await seats().run(async () => {
      second = seats().run({ wait: "1m" }, () => order.push("second"));
      expect((await failure(seats().run({ wait: 100 }, () => {}))).code).toBe("LOCK_BUSY");
      order.push("first");
    });
    await second;
    expect(order).toEqual(["first", "second"]);
  });

  test("that died cannot commit once the next has begun, even if a copy of its request brings it back", async () => {
    await seats().take(TEN_MINUTES);
    const proxy = await startProxy(store, { locks: { timeout: "1h" } });
    const beginAgain = copying(proxy, "beginStep");
    const [commitSent, commitRefused] = [gate(), gate()];
    proxy.always("renew", hang);
    proxy.once("commit", async ({ apply, answer }) => {
      commitSent.open(apply);
      answer(200, await commitRefused);
    });
    const dead = failure(
      seats("cart", proxy.locks).run({ ttl: "1s" }, (lease) => lease.commit([["SET", "x", "dead"]])),
    );
    const deliverCommit = await commitSent;
    await seats().run({ wait: "20s" }, (lease) => lease.commit([["SET", "x", "next"]]));
    await deliverCommit();
    await beginAgain();
    commitRefused.open(await deliverCommit());
    await dead;
    expect([await store.redis.get("x"), (await holder()).state]).toEqual(["next", "reserved"]);
  });

  test("holds the keys past the reservation's end until it is done, and a release is still busy", async () => {
    await seats().take({ for: 1500 });
    await seats().run(async (lease) => {
      await sleep(1600);
      expect((await failure(seats().release())).code).toBe("LOCK_BUSY");
      expect(await store.locks.tryAcquire("A1")).toBe(null);
      await lease.commit([["SET", "x", 1]]);
    });
    expect(await holder()).toBeUndefined();
  });

  test("makes a release busy, which ends nothing, nor does a copy of it that comes after the step", async () => {
    const proxy = await startProxy(store);
    const deliverCopy = copying(proxy, "endReservation");
    await seats().take(TEN_MINUTES);
    const error = await seats().run({ label: "pay" }, () => failure(seats("cart", proxy.locks).release()));
    expect(error).toMatchObject({ code: "LOCK_BUSY", blockedBy: { state: "running", label: "pay" } });
    await deliverCopy();
    expect([(await holder()).state, await seats().release()]).toEqual(["reserved", true]);
  });

  test("whose lease is lost is a fault of the server, and no 410", async () => {
    await seats().take(TEN_MINUTES);
    const error = await failure(seats().run(() => store.locks.forceRelease("A1")));
    expect(error).toMatchObject({ code: "LOCK_LOST", statusCode: 500 });
  });
});

describe("repeats and late copies", () => {
  test("lost replies change no outcome", async () => {
    const proxy = await startProxy(store);
    for (const name of ["reserve", "beginStep", "release", "extendReservation", "endReservation"]) {
      proxy.once(name, loseReply);
    }
    const mine = seats("cart", proxy.locks);
    const { token } = await mine.take(TEN_MINUTES);
    expect(await mine.run((lease) => lease.token)).toBeGreaterThan(token);
    expect([(await mine.extend("1h")).token, await mine.release()]).toEqual([token, true]);
  });

  test("a copy of a take or of its repeat does not bring a released reservation back", async () => {
    const proxy = await startProxy(store);
    const copies = [copying(proxy, "reserve"), copying(proxy, "reserve")];
    await seats("cart", proxy.locks).take(TEN_MINUTES);
    await seats("cart", proxy.locks).take(TEN_MINUTES);
    await seats().release();
    for (const deliver of copies) await deliver();
    expect(await holder()).toBeUndefined();
  });

  test("a copy of a release or an extension spares the next reservation", async () => {
    const proxy = await startProxy(store);
    const copies = [copying(proxy, "extendReservation"), copying(proxy, "endReservation")];
    await seats().take(TEN_MINUTES);
    await seats("cart", proxy.locks).extend("1h");
    await seats("cart", proxy.locks).release();
    await seats().take(TEN_MINUTES);
    for (const deliver of copies) await deliver();
    expect((await holder()).timeLeft).toBeLessThanOrEqual(600_000);
  });

  test("a take whose replies never came is still there for its repeat", async () => {
    const proxy = await startProxy(store, { locks: { timeout: 300 } });
    proxy.always("reserve", (fault) => fault.apply().then(() => serverError(fault)));
    expect((await failure(seats("cart", proxy.locks).take(TEN_MINUTES))).code).toBe("LOCK_UNAVAILABLE");
    await expect.poll(holder).toBeDefined();
    const { token } = await holder();
    expect((await seats().take(TEN_MINUTES)).token).toBe(token);
  });

  test("a release that the store did not hear rejects", async () => {
    const proxy = await startProxy(store, { locks: { timeout: 300 } });
    proxy.always("*", serverError);
    expect((await failure(seats("cart", proxy.locks).release())).code).toBe("LOCK_UNAVAILABLE");
  });
});

test("a release frees the keys that a forced release has left", async () => {
  await seats().take(TEN_MINUTES);
  await store.locks.forceRelease("A1");
  expect((await failure(seats().run(() => {}))).code).toBe("LOCK_LOST");
  await seats().release();
  await using _free = await store.locks.acquire("hall", { wait: 0 });
});

test("a missing id or duration is refused", async () => {
  expect(() => store.locks.reservation("a", undefined)).toThrow(LockKeyError);
  expect(() => store.locks.reservation("a", "")).toThrow(/id/);
  await expect(seats().take()).rejects.toThrow(/^for /);
  await expect(seats().take({ for: 10 })).rejects.toThrow(/^for /);
  await expect(seats().take({ ...TEN_MINUTES, ttl: "1s" })).rejects.toThrow(/"ttl"/);
});

describe("a step that runs past the reservation's end", () => {
  /** The reservation ends at 2 s, and a rival waits from 1.5 s. */
  async function runLate(step, options, stepOptions = {}) {
    const { world, at } = createStage();
    const seat = (locks) => locks.reservation(["A1", path("hall", "A2")], "cart");
    const job = at(
      1000,
      async (locks, process) => {
        await seat(locks).take({ for: "1s" });
        return seat(locks).run(stepOptions, () => process.sleep(2000).then(() => step(seat(locks))));
      },
      options,
    );
    const rivals = ["A1", "hall"].map((key) => at(1500, holding(key, 0, { wait: "1m" })));
    const late = at(9000, (locks) => seat(locks).extend("1s"));
    await world.run();
    return { job, late, rivalsAt: Math.min(...rivals.map(({ value }) => value)) };
  }

  test("extends it, and no rival gets a key before the new end", async () => {
    const { job, rivalsAt } = await runLate((seat) => seat.extend("20s"));
    expect(job.value.timeLeft).toBe(20_000);
    expect(rivalsAt).toBeGreaterThan(23_000);
  });

  test.each([
    ["has ended", {}],
    ["has died, and its ttl is over", { killedAt: 2500 }],
  ])("leaves nothing to extend once it %s", async (_, options) => {
    const { late, rivalsAt } = await runLate(() => {}, options, { ttl: "3s" });
    expect(late.error.statusCode).toBe(410);
    expect(rivalsAt).toBeLessThan(9000);
  });
});
