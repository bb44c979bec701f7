import { expect, test } from "vitest";
import { failure, gate } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { hang, loseReply, serverError, skipTime } from "../support.js";

const store = useStore();

const appliedThen = (spoil) => async (fault) => {
  await fault.apply();
  spoil(fault);
};

test.each([
  ["is lost", loseReply, false],
  ["is lost, with release", loseReply, true],
  ["becomes a 500, with release", appliedThen(serverError), true],
  ["is cut, with release", appliedThen(({ answer }) => answer(200, '{"resu')), true],
  ["never comes, with release", appliedThen(hang), true],
])("stock goes from 10 to 9 when the reply %s", async (_, spoil, release) => {
  await store.redis.set("stock", 10);
  const proxy = await startProxy(store);
  proxy.once("commit", spoil);
  await proxy.locks.run("a", (lease) => lease.commit([["DECR", "stock"]], { release }));
  expect(proxy.requests.filter((name) => name === "commit").length).toBeGreaterThan(1);
  expect(await store.redis.get("stock")).toBe("9");
});

test("a stale holder's commit is refused, and run reports the loss", async () => {
  const run = store.locks.run("a", async (stale) => {
    await store.redis.flushall();
    await using _next = await store.locks.acquire("a");
    expect((await failure(stale.commit([["SET", "x", 1]]))).code).toBe("LOCK_LOST");
    expect(stale.signal.aborted).toBe(true);
  });
  expect((await failure(run)).code).toBe("LOCK_LOST");
  expect(await store.redis.get("x")).toBe(null);
});

test("a loss between two commits is reported", async () => {
  const run = store.locks.run("a", async (lease) => {
    await lease.commit([["SET", "x", 1]]);
    skipTime(31_000);
    await failure(lease.commit([["SET", "x", 2]]));
  });
  expect((await failure(run)).code).toBe("LOCK_LOST");
  expect(await store.redis.get("x")).toBe("1");
});

test("commits and the release go in the order of their calls", async () => {
  const lease = await store.locks.acquire("a");
  await Promise.all([
    ...[1, 2, 3, 4].map((step) => lease.commit([["RPUSH", "steps", step]])),
    lease.release(),
  ]);
  expect(await store.redis.lrange("steps", 0, -1)).toEqual(["1", "2", "3", "4"]);
  expect((await failure(lease.commit([["RPUSH", "steps", 5]]))).code).toBe("LOCK_LOST");
});

test("a failing command undoes those before it, stops the rest, and ends the lease's commits", async () => {
  const proxy = await startProxy(store);
  proxy.once("commit", loseReply);
  await using lease = await proxy.locks.acquire("a");
  const error = await failure(
    lease.commit([
      ["RPUSH", "list", "x"],
      ["INCR", "list"],
      ["SET", "after", 1],
    ]),
  );
  expect(error).toMatchObject({ name: "LockCommitError", code: "LOCK_COMMIT_FAILED", applied: 0 });
  expect(error.message).toMatch(/Command 2 .*WRONGTYPE/);
  expect((await failure(lease.commit([["SET", "after", 2]]))).code).toBe("LOCK_COMMIT_FAILED");
  expect([await store.redis.llen("list"), await store.redis.get("after")]).toEqual([0, null]);
  expect(await store.locks.tryAcquire("a")).toBe(null);
});

test("release: true frees the lock although a command failed, and the error holds no argument", async () => {
  const lease = await store.locks.acquire("a");
  const error = await failure(lease.commit([["NO-SUCH", "key", "secret"]], { release: true }));
  expect(error.applied).toBe(0);
  expect(error.message).not.toContain("secret");
  expect((await store.locks.inspect("a")).holders).toEqual([]);
});

test("a commit that is never answered is unknown, and cannot land after the release", async () => {
  const proxy = await startProxy(store, { locks: { timeout: "1s" } });
  let deliver;
  proxy.always("commit", (fault) => {
    deliver = fault.apply;
    serverError(fault);
  });
  const lease = await proxy.locks.acquire("a");
  const error = await failure(lease.commit([["SET", "x", 1]], { release: true }));
  expect(error).toMatchObject({ applied: "unknown", cause: { code: "LOCK_UNAVAILABLE" } });
  await deliver();
  expect(await store.redis.get("x")).toBe(null);
});

test("a refusal that comes after the receipt has expired is unknown, not lost", async () => {
  const proxy = await startProxy(store);
  proxy.once("commit", async ({ apply, reset }) => {
    await apply();
    await store.redis.del(...(await store.redis.keys("lockstile:receipt:*")));
    skipTime(121_000);
    reset();
  });
  const lease = await proxy.locks.acquire("a");
  expect((await failure(lease.commit([["SET", "x", 1]], { release: true }))).applied).toBe("unknown");
});

test("a renewal refused because the commit has released is no loss", async () => {
  const proxy = await startProxy(store, { locks: { timeout: "1m" } });
  const lease = await proxy.locks.acquire("a", { ttl: "4s" });
  proxy.once("commit", async ({ apply, answer }) => {
    const reply = await apply();
    proxy.once("renew", async (renewal) => {
      renewal.answer(200, await renewal.apply());
      setTimeout(() => answer(200, reply), 50);
    });
  });
  await lease.commit([["SET", "x", 1]], { release: true });
  expect(lease.signal.aborted).toBe(false);
});

test("refused renewals do not stretch a lease whose releasing commit is on its way", async () => {
  const proxy = await startProxy(store, { locks: { timeout: "1m" } });
  const lease = await proxy.locks.acquire("a", { ttl: "4s" });
  const delivery = gate();
  proxy.once("commit", ({ pass }) => delivery.then(pass));
  const commit = failure(lease.commit([["SET", "x", 1]], { release: true }));
  await store.redis.flushall();
  const renewals = () => proxy.requests.filter((name) => name === "renew").length;
  // A ttl has room for three.
  await expect.poll(() => lease.signal.aborted || renewals() > 4).toBe(true);
  expect(lease.signal.aborted).toBe(true);
  delivery.open();
  expect((await commit).code).toBe("LOCK_LOST");
});

test.each([
  ["SET x 1"],
  [["SET", "x", 1]],
  [[[]]],
  [[["SET", "x", undefined]]],
  [[["SET", "x", Number.NaN]]],
  [[["SET", "x", { a: 1 }]]],
  [[["SET", "x", "\ud800"]]],
])("commit(%j) is a TypeError that sends nothing and spoils nothing", async (commands) => {
  const { locks, requests } = await startProxy(store);
  await using lease = await locks.acquire("a");
  expect(await failure(lease.commit(commands))).toBeInstanceOf(TypeError);
  expect(requests).toEqual(["acquire"]);
  await lease.commit([["SET", "x", 1]]);
});

test.each([{ mode: "shared" }, { limit: 2 }])("a lease with %j cannot commit", async (options) => {
  await using lease = await store.locks.acquire("a", options);
  await expect(lease.commit([["SET", "x", 1]])).rejects.toThrow(/exclusive/);
});

test("a commit after a failed one says that none of its own commands ran", async () => {
  await store.redis.set("x", "before");
  await using lease = await store.locks.acquire("a");
  expect(
    await failure(
      lease.commit([
        ["SET", "x", "text"],
        ["INCR", "x"],
      ]),
    ),
  ).toMatchObject({ applied: 0 });
  expect(await failure(lease.commit([["DEL", "x"]]))).toMatchObject({
    code: "LOCK_COMMIT_FAILED",
    applied: 0,
  });
  expect(await store.redis.get("x")).toBe("before");
});

test("a command's words arrive as they are, though they hold what could separate them", async () => {
  const separators = [..."0123456789abcdefghijklmnopqrstuvwxyz"].map((letter) => `~${letter}`);
  const words = ["", "~", "é😀~", "a\n%b", ...separators, ""];
  await store.locks.run("a", (lease) => lease.commit([["RPUSH", "words", ...words]]));
  expect(await store.redis.lrange("words", 0, -1)).toEqual(words);
});
