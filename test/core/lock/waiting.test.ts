import { expect, test } from "vitest";
import { beginRun } from "../../../src/core/internals.js";
import { failure, gate } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { TCP_LIBRARY } from "../../support/tcp.js";
import { hang, labels, lockKeys, notes, serverError } from "../support.js";

const store = useStore();

const pushes = {
  working: ({ pass }) => pass(),
  absent: ({ answer }) => answer(400, { error: "ERR not served" }),
  hanging: hang,
  silent: ({ openSilently }) => openSilently(),
  cut: ({ answer }) => answer(200, "data: subscribe,channel,1\n\n"),
};

test.each(Object.keys(pushes))("eight waiters are served in arrival order when push is %s", async (push) => {
  const proxy = await startProxy(store);
  proxy.always("subscribe", pushes[push]);
  const holder = await store.locks.acquire("a");
  const served = [];
  const waiters = [];
  for (let place = 1; place <= 8; place++) {
    waiters.push(proxy.locks.run("a", { wait: "1m" }, () => served.push(place)));
    await store.queued("a", place);
  }
  await holder.release();
  await Promise.all(waiters);
  expect(served).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  expect(await lockKeys(store)).toEqual([]);
});

test("a newcomer cannot pass a waiter who has not yet asked again", async () => {
  const proxy = await startProxy(store);
  const holder = await store.locks.acquire("a");
  const waiter = proxy.locks.acquire("a", { wait: "1m" });
  await store.queued("a", 1);
  const [asked, resume] = [gate(), gate()];
  proxy.always("acquire", ({ pass }) => {
    asked.open();
    return resume.then(pass);
  });
  await asked;
  await holder.release();
  expect(await store.locks.tryAcquire("a")).toBe(null);
  resume.open();
  await (await waiter).release();
});

test.skipIf(TCP_LIBRARY)("a waiter's stream is closed once it is granted", async () => {
  const proxy = await startProxy(store);
  const [opened, closed] = [gate(), gate()];
  proxy.once("subscribe", ({ pass, response }) => {
    response.on("close", () => closed.open("closed"));
    pass();
    opened.open();
  });
  const holder = await store.locks.acquire("a");
  const waiter = proxy.locks.acquire("a", { wait: "1m" });
  await opened;
  await holder.release();
  await using _lease = await waiter;
  expect(await closed).toBe("closed");
});

test.skipIf(TCP_LIBRARY)(
  "the client keeps the grant's sync token although a stream never opened",
  async () => {
    const proxy = await startProxy(store);
    proxy.always("subscribe", hang);
    proxy.always("acquire", async ({ apply, response }) => {
      response.writeHead(200, { "upstash-sync-token": "fresh" }).end(await apply());
    });
    const holder = await store.locks.acquire("a");
    const waiter = proxy.locks.acquire("a", { wait: "1m" });
    await expect.poll(() => proxy.requests).toContain("subscribe");
    await holder.release();
    await using _lease = await waiter;
    await store.redis.ping();
    expect(proxy.redis.readYourWritesSyncToken).toBe("fresh");
  },
);

test("a cancelled waiter leaves the queue and gets the signal's reason", async () => {
  await using _holder = await store.locks.acquire("a");
  const controller = new AbortController();
  const waiter = failure(store.locks.acquire("a", { wait: Infinity, signal: controller.signal }));
  await store.queued("a", 1);
  controller.abort("stop");
  expect(await waiter).toBe("stop");
  expect((await store.locks.inspect("a")).waiters).toEqual([]);
});

test("a signal that has already aborted sends nothing", async () => {
  const { locks, requests } = await startProxy(store);
  expect(await failure(locks.acquire("a", { signal: AbortSignal.abort("stop") }))).toBe("stop");
  expect(requests).toEqual([]);
});

test("the signal never frees a held lock", async () => {
  const controller = new AbortController();
  await using lease = await store.locks.acquire("a", { signal: controller.signal });
  controller.abort();
  await lease.commit([["SET", "x", 1]]);
  expect(lease.signal.aborted).toBe(false);
});

test("an acquire cancelled just as it is granted leaves no lock and no renewal", async () => {
  const proxy = await startProxy(store);
  const controller = new AbortController();
  proxy.once("acquire", async ({ apply }) => {
    await apply();
    controller.abort("stop");
  });
  expect(await failure(proxy.locks.acquire("a", { signal: controller.signal, minHold: "1m" }))).toBe("stop");
  await expect.poll(async () => (await store.locks.inspect("a")).holders).toEqual([]);
  expect(new Set(proxy.requests)).toEqual(new Set(["acquire", "release"]));
});

test("an acquire that arrives after its cancel is refused", async () => {
  const proxy = await startProxy(store);
  const controller = new AbortController();
  let deliver;
  proxy.once("acquire", ({ apply }) => {
    deliver = apply;
    controller.abort();
  });
  await failure(proxy.locks.acquire("a", { signal: controller.signal }));
  await expect.poll(() => notes(store)).toHaveLength(1);
  await deliver();
  expect((await store.locks.inspect("a")).holders).toEqual([]);
});

test.each([
  ["the release", () => {}],
  ["a commit that releases", (lease) => lease.commit([], { release: true })],
])("an unanswered acquire that arrives after %s is refused", async (_, work) => {
  const proxy = await startProxy(store);
  let deliver;
  proxy.once("acquire", (fault) => {
    deliver = fault.apply;
    serverError(fault);
  });
  await proxy.locks.run("a", work);
  await deliver();
  // A request that is known to be out may take as long as fetch waits for it.
  const [note] = [...(await notes(store)), ...(await store.redis.keys("lockstile:receipt:*"))];
  expect(await store.redis.pttl(note)).toBeGreaterThan(300_000);
  expect((await store.locks.inspect("a")).holders).toEqual([]);
});

test("dead waiters are skipped together, and the living keep their place", async () => {
  const doomed = await startProxy(store);
  const holder = await store.locks.acquire("a");
  const controller = new AbortController();
  const options = { wait: "1m", label: "dead", signal: controller.signal };
  const dead = Array.from({ length: 10 }, () => failure(doomed.locks.acquire("a", options)));
  await store.queued("a", 10);
  const served = [];
  const living = [];
  for (const label of ["first", "second"]) {
    living.push(store.locks.run("a", { wait: "1m", label }, () => served.push(label)));
    await store.queued("a", 10 + living.length);
  }
  doomed.always("*", hang);
  controller.abort();
  await holder.release();
  const { waiters } = await store.locks.inspect("a");
  expect(Math.max(0, ...waiters.map(({ timeLeft }) => timeLeft))).toBeLessThan(3000);
  await Promise.all([...living, ...dead]);
  expect(served).toEqual(["first", "second"]);
});

test("a waiter that was silent too long rejoins at the back", async () => {
  const proxy = await startProxy(store);
  const holder = await store.locks.acquire("a");
  const waiters = [proxy.locks.run("a", { wait: "1m", label: "silent" }, () => {})];
  await store.queued("a", 1);
  waiters.push(store.locks.run("a", { wait: "1m", label: "steady" }, () => {}));
  await store.queued("a", 2);
  proxy.always("acquire", serverError);
  await store.queued("a", 1);
  proxy.heal();
  await store.queued("a", 2);
  expect(labels((await store.locks.inspect("a")).waiters)).toEqual(["steady", "silent"]);
  await holder.release();
  await Promise.all(waiters);
});

test("a platform's limits cut the wait and the number of requests", async () => {
  await using _holder = await store.locks.acquire("a");
  const { locks, requests } = await startProxy(store);
  const error = await failure(beginRun(locks, "a", { wait: "1h" }, { maxWait: 1000, maxRequests: 10 }));
  expect(error.code).toBe("LOCK_BUSY");
  expect(requests.length).toBeLessThanOrEqual(10);
});
