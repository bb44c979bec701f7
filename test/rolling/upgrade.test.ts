// The changelog's steps from 0.3.0: what a program did there, what it does unchanged, and what it does after the step.
// adapters.test.ts has the id that equals the key and the SQS batch in retry, and batch.test.ts the taking of turns.
import { Redis } from "@upstash/redis";
import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { overTcp } from "lockstile/tcp";
import { describe, expect, test, vi } from "vitest";
import { httpEvents, sqsRecord, useErrorLog } from "../adapters/support.js";
import { startNode, startPair } from "../failover/servers.js";
import { speakAs, upstash } from "../failover/servers-hosted.js";
import { scene } from "../failover/support.js";
import { lambdaContext } from "../support/lambda-context.js";
import { failure, gate } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { LIBRARIES } from "../tcp/clients.js";
import { useReleases } from "./releases.js";

const store = useStore();
const { old, new: current } = useReleases(store);
useErrorLog();

const DAY = 86_400_000;
const typeError = (words) =>
  expect.objectContaining({ name: "TypeError", message: expect.stringMatching(words) });
const withCode = (code) => expect.objectContaining({ code });
/** A call's result or its error. */
const outcome = async (call) =>
  Promise.resolve()
    .then(call)
    .catch((error) => error);
const named = (options) => ({ name: crypto.randomUUID(), key: "tea", ...options });

function listening(release) {
  const events = [];
  const redis = new Redis({ url: store.url, token: store.token });
  return { events, locks: release.createLocks({ redis, onEvent: (event) => events.push(event) }) };
}

async function daysKept() {
  const [key] = await store.redis.keys("lockstile:result:*");
  const days = Math.round((await store.redis.pttl(key)) / DAY);
  await store.redis.flushall();
  return days;
}

describe("once", () => {
  const invoke = ({ lambda, locks }, once, work, event) =>
    outcome(() => lambda.withLock({ locks, key: "order", once }, work)(event, lambdaContext()));

  test("needs an id, and one that is not the key runs an earlier request once more", async () => {
    const work = vi.fn(() => "paid");
    await invoke(old, true, work, {});
    expect(await invoke(current, true, work, {})).toEqual(typeError("needs an id"));
    for (const [id, runs] of [
      ["order", 1],
      ["other", 2],
      ["other", 2],
    ]) {
      expect([await invoke(current, { id }, work, {}), work.mock.calls.length]).toEqual(["paid", runs]);
    }
  });

  const callMethod = ({ decorator, locks }, once, work) =>
    outcome(() =>
      decorator.locked({ locks, key: "order", once })(async () => work(), { kind: "method", name: "pay" })(),
    );

  test.each([
    ["@locked", callMethod],
    ["AppSync", invoke, { info: { parentTypeName: "Mutation", fieldName: "pay" } }],
    ["a WebSocket", invoke, { requestContext: { connectionId: "c1" } }],
    ["VPC Lattice", invoke, { requestContext: { serviceNetworkArn: "arn" } }],
  ])("needs a caller under %s, and false finds the stored result", async (_, send, event) => {
    const work = vi.fn(() => "paid");
    expect(await send(old, { id: "1" }, work, event)).toBe("paid");
    expect(await send(current, { id: "1" }, work, event)).toEqual(typeError("who asks"));
    for (const [caller, runs] of [
      [false, 1],
      [() => "ann", 2],
    ]) {
      expect([await send(current, { id: "1", caller }, work, event), work.mock.calls.length]).toEqual([
        "paid",
        runs,
      ]);
    }
  });

  test("needs a unit in keep, where a number was milliseconds", async () => {
    await old.locks.once("a", { keep: 2 * DAY }, () => {});
    expect(await daysKept()).toBe(2);
    expect(await outcome(() => current.locks.once("a", { keep: 2 * DAY }, () => {}))).toEqual(
      typeError("unit"),
    );
    await current.locks.once("a", { keep: `${2 * DAY}ms` }, () => {});
    expect(await daysKept()).toBe(2);
  });

  test.each([
    ["0.3.0 replays", old, {}, 200],
    ["the new code refuses", current, {}, 422],
    ["a name replays", current, { name: "pay" }, 200],
  ])("behind a load balancer, %s a repeat on another host", async (_, release, step, statusCode) => {
    const work = vi.fn(() => ({ statusCode: 200 }));
    const send = (host) =>
      invoke(release, { id: "1", caller: false, ...step }, work, { ...httpEvents.alb(), headers: { host } });
    await send("one.test");
    expect([(await send("two.test")).statusCode, work.mock.calls.length]).toEqual([statusCode, 1]);
  });
});

describe("lockEachRecord", () => {
  const once = { id: (record) => record.body };
  const when = () => true;
  const consume = ({ lambda, locks }, options, work = () => {}) =>
    outcome(() =>
      lambda.lockEachRecord({ locks, key: "tea", ...options }, work)(
        { Records: [sqsRecord("m1", "order")] },
        lambdaContext(),
      ),
    );

  test.each([
    ["neither option", {}, { once }],
    ["neither option", {}, { reportBatchItemFailures: true }],
    ["when", { when, once }, { reportBatchItemFailures: true }],
  ])("is refused with %s, and runs after the step (%#)", async (_, options, step) => {
    const work = vi.fn();
    await consume(old, options, work);
    await store.redis.flushall();
    expect(await consume(current, options, work)).toEqual(typeError("reportBatchItemFailures"));
    await consume(current, { ...options, ...step }, work);
    expect(work).toHaveBeenCalledTimes(2);
  });

  test.each([
    [4, old, {}],
    [14, current, {}],
    [4, current, { keep: "4d" }],
  ])("keeps a result for %i days (%#)", async (days, release, step) => {
    await consume(release, { once: { ...once, ...step } });
    expect(await daysKept()).toBe(days);
  });
});

describe("transactions and batches", () => {
  const transact = ({ locks }, options, work, input = 0) =>
    outcome(() => locks.transaction(named(options), work)(input));

  test("a factory needs captures", async () => {
    const make = ({ locks }, step) =>
      locks.transaction({ name: "factory", key: "tea", ...step }, () => "ran");
    for (const release of [old, old, current]) expect(await make(release)(0)).toBe("ran");
    expect(await outcome(() => make(current))).toEqual(typeError("a second time"));
    expect(await make(current, { captures: [] })(0)).toBe("ran");
  });

  test("a name for each tenant needs captures once a tenant comes again", async () => {
    const greet = ({ locks }, tenant, step) =>
      outcome(() => locks.transaction({ name: `greet:${tenant}`, key: "tea", ...step }, () => tenant)(0));
    for (const release of [old, old, current]) expect(await greet(release, "ann")).toBe("ann");
    expect(await greet(current, "ann")).toEqual(typeError("a second time"));
    for (const tenant of ["ann", "bob", "ann"])
      expect(await greet(current, tenant, { captures: [tenant] })).toBe(tenant);
  });

  /** Locks whose commits each wait for `meddle`, which so comes between a read and its write. */
  function meddled(release, meddle) {
    const { client } = new Redis({ url: store.url, token: store.token });
    async function request(call) {
      if (/SET\W+stock/.test(JSON.stringify(call.body))) await meddle();
      return client.request(call);
    }
    return { locks: release.createLocks({ redis: new Redis({ request }), replicas: 0 }) };
  }
  const sell = (_, tx) => tx.set("stock", Number(tx.value("stock")) - 1);

  test.each([
    ["0.3.0 loses", old, "9"],
    ["the new code keeps", current, "8"],
  ])("%s the sale of a transaction under another key", async (_, release, left) => {
    await store.redis.set("stock", 10);
    const other = vi
      .fn()
      .mockImplementationOnce(() => transact(current, { key: "jam", read: ["stock"] }, sell));
    await transact(meddled(release, other), { read: ["stock"] }, sell);
    expect(other).toHaveBeenCalled();
    expect(await store.redis.get("stock")).toBe(left);
  });

  test("values that keep changing make a call busy, and its retry sells one", async () => {
    const restock = vi.fn(() => store.redis.incr("stock"));
    const options = { read: ["stock"], wait: 100 };
    expect(await transact(meddled(old, restock), options, sell)).toBeUndefined();
    expect(await transact(meddled(current, restock), options, sell)).toEqual(withCode("LOCK_BUSY"));
    const before = Number(await store.redis.get("stock"));
    await transact(current, options, sell);
    expect(Number(await store.redis.get("stock"))).toBe(before - 1);
  });

  test("tx.set must say what becomes of an expiry", async () => {
    async function set(release, ...options) {
      await store.redis.set("seat", "held", { ex: 600 });
      const error = await transact(release, { read: ["seat"] }, (_, tx) =>
        tx.set("seat", "sold", ...options),
      );
      return error ?? [await store.redis.get("seat"), (await store.redis.pttl("seat")) > 0];
    }
    expect([await set(old), await set(old, { ex: 60 })]).toEqual(Array(2).fill(["sold", false]));
    expect([await set(current), await set(current, { ex: 60 })]).toEqual([
      typeError("has an expiry"),
      typeError("ex"),
    ]);
    expect(await set(current, { ttl: "none" })).toEqual(["sold", false]);
    for (const ttl of ["keep", "60s"]) expect(await set(current, { ttl })).toEqual(["sold", true]);
  });

  test.each([
    ["not JSON", new Map()],
    ["too large", "x".repeat(70_000)],
  ])("a result that is %s no longer lets the writes land", async (_, result) => {
    const count = async (release, value) => [
      await transact(release, {}, (_, tx) => tx.write(["INCR", "sold"]) ?? value),
      await store.redis.get("sold"),
    ];
    expect(await count(old, result)).toEqual([withCode("LOCK_RESULT_MISSING"), "1"]);
    expect(await count(current, result)).toEqual([typeError("result"), "1"]);
    expect(await count(current, "sold")).toEqual(["sold", "2"]);
  });

  test("NaN in an input is refused, where it arrived as null", async () => {
    const echo = (release, price) => transact(release, {}, (input) => input, { price });
    expect([await echo(old, NaN), await echo(current, NaN), await echo(current, null)]).toEqual([
      { price: null },
      withCode("LOCK_BAD_KEY"),
      { price: null },
    ]);
  });

  test("a Date in an input arrives as a string in both", async () => {
    for (const release of [old, current]) {
      expect(await transact(release, {}, ({ at }) => typeof at, { at: new Date() })).toBe("string");
    }
  });

  test.each([
    [500, "failed", old],
    [409, "declined", current],
  ])("Hono answers a thrown 409 with %i, and the call ends as %s", async (status, ending, release) => {
    const { locks, events } = listening(release);
    const refuse = locks.transaction(named(), () => {
      throw new HTTPException(409, { message: "Sold out" });
    });
    const answer = await new Hono().get("/", () => refuse(0)).request("/");
    expect([answer.status, events.at(-1).outcome]).toEqual([status, ending]);
  });

  test("inspect shows one caller of a batch, and its event has their number", async () => {
    async function rush(release) {
      const { locks, events } = listening(release);
      const echo = locks.batch(named({ wait: "1m", maxSize: 5000, maxWaiters: 2000 }), (inputs) => [
        ...inputs,
      ]);
      const holder = await store.locks.acquire("tea");
      const calls = Promise.all([1, 2, 3].map((input) => echo(input)));
      await store.queued("tea", 3);
      const { waiters } = await store.locks.inspect("tea");
      await holder.release();
      expect(await calls).toEqual([1, 2, 3]);
      return [waiters.length, events.find(({ size }) => size).size];
    }
    expect([await rush(old), await rush(current)]).toEqual([
      [3, 3],
      [1, 3],
    ]);
  });

  test("a dead caller's input is served, and with once its retry sells nothing more", async () => {
    const options = named({ wait: "1m", once: { id: (order) => order } });
    const ship = (order, tx) => tx.write(["RPUSH", "shipped", order]);
    const { client } = new Redis({ url: store.url, token: store.token });
    let alive = Promise.resolve();
    const request = (call) => alive.then(() => client.request(call));
    const mortal = current.createLocks({ redis: new Redis({ request }), replicas: 0, timeout: "1m" });

    const holder = await store.locks.acquire("tea");
    const first = current.locks.transaction(options, ship)("first");
    await store.queued("tea", 1);
    const dying = mortal.transaction(options, ship)("second");
    await store.queued("tea", 2);
    alive = gate();
    await holder.release();
    await first;
    expect(await store.redis.lrange("shipped", 0, -1)).toEqual(["first", "second"]);
    await current.locks.transaction(options, ship)("second");
    expect(await store.redis.llen("shipped")).toBe(2);
    alive.open();
    await dying;
  });
});

describe("locks", () => {
  test("a commit does not overwrite the work's own plain write, and can add to it", async () => {
    async function sell({ locks }, command) {
      await store.redis.set("stock", 10);
      const error = await outcome(() =>
        locks.run("tea", { read: ["stock"] }, async (lease) => {
          await store.redis.incrby("stock", 5);
          await lease.commit([command]);
        }),
      );
      return [error?.code, await store.redis.get("stock")];
    }
    expect(await sell(old, ["SET", "stock", 9])).toEqual([undefined, "9"]);
    expect(await sell(current, ["SET", "stock", 9])).toEqual(["LOCK_COMMIT_FAILED", "15"]);
    expect(await sell(current, ["INCRBY", "stock", -1])).toEqual([undefined, "14"]);
  });

  test("a value of 6 MB can be replaced only if it is not in read", async () => {
    const large = "x".repeat(6_000_000);
    await store.redis.set("file", large);
    const replace = ({ locks }, read) =>
      outcome(() => locks.run("file", { read }, (lease) => lease.commit([["SET", "file", large]])));
    expect([
      await replace(old, ["file"]),
      await replace(current, ["file"]),
      await replace(current, []),
    ]).toEqual([undefined, withCode("LOCK_COMMIT_FAILED"), undefined]);
  });

  test("an Error inside a result keeps its name and message", async () => {
    const work = () => ({ error: new RangeError("Too many") });
    expect([await old.locks.once("a", work), await current.locks.once("b", work)]).toEqual([
      { error: {} },
      { error: { name: "RangeError", message: "Too many" } },
    ]);
  });

  test("a key that holds no text is still a TypeError that names it", async () => {
    await store.redis.rpush("queue", 1);
    for (const { locks } of [old, current]) {
      expect(await failure(locks.run("a", { read: ["queue"] }, () => {}))).toEqual(typeError('"queue"'));
    }
  });

  test.each([
    ["take", old],
    ["lease", current],
  ])("a step's events have the token of the %s", async (source, release) => {
    const { locks, events } = listening(release);
    const job = locks.reservation("export", "1");
    const tokens = {
      take: (await job.take({ for: "1m" })).token,
      lease: await job.run(({ token }) => token),
    };
    expect(tokens.lease).toBeGreaterThan(tokens.take);
    expect(events.find(({ type }) => type === "acquired").token).toBe(tokens[source]);
  });
});

describe("Redis", () => {
  const lock = (release, options) =>
    outcome(() => release.createLocks({ onEvent() {}, ...options }).run(crypto.randomUUID(), () => "ran"));

  test("a first pipeline has a PTTL too, and there is none with replicas: 0", async () => {
    async function firstPipeline(release, options) {
      const { client } = new Redis({ url: store.url, token: store.token });
      const request = vi.fn((call) => client.request(call));
      expect(await lock(release, { redis: new Redis({ request }), ...options })).toBe("ran");
      const [call] = request.mock.calls.find(([{ path }]) => path?.[0] === "pipeline") ?? [];
      return call?.body.slice(1).map(([name]) => name);
    }
    expect(await firstPipeline(old)).toEqual(["WAIT"]);
    expect(await firstPipeline(current)).toEqual(["WAIT", "PTTL"]);
    expect(await firstPipeline(current, { replicas: 0 })).toBeUndefined();
  });

  test("a replica that is 1.8 s behind fails calls over REST, unless replicas is 0", async (context) => {
    const pair = await scene(context).keep(startPair());
    const redis = new Redis(pair.rest);
    const statuses = new Map();
    for (const release of [old, current]) {
      const onEvent = ({ type, status }) => type === "replicas" && statuses.set(release, status);
      await expect
        .poll(() => lock(release, { redis, onEvent }).then(() => statuses.get(release)))
        .toBe("confirming");
    }
    pair.primary.hop.lag = 1800;
    expect(
      await Promise.all([
        lock(old, { redis, wait: "40s" }),
        lock(current, { redis }),
        lock(current, { redis, replicas: 0 }),
      ]),
    ).toEqual(["ran", withCode("LOCK_UNAVAILABLE"), "ran"]);
  });

  test("an Upstash that evicts and is nearly full is refused over TCP, unless that is allowed", async (context) => {
    const { keep } = scene(context);
    const node = await keep(startNode());
    await keep(speakAs(upstash(0.95), node.hop));
    const client = await LIBRARIES.ioredis.connect(node.url);
    context.onTestFinished(() => LIBRARIES.ioredis.close(client));
    expect([
      await lock(old, { redis: old.overTcp(client) }),
      await lock(current, { redis: overTcp(client) }),
      await lock(current, { redis: overTcp(client), allowEviction: true }),
    ]).toEqual(["ran", withCode("LOCK_UNAVAILABLE"), "ran"]);
  });
});
