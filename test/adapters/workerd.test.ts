import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, test } from "vitest";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { bundleWorker, startWorkerd } from "../support/workerd.js";
import { isHeld } from "./support.js";

const store = useStore();
const held = () => isHeld(store.locks);
const count = async () => Number(await store.redis.get("count"));
const resume = () => store.redis.set("resume", 1);
const many = (length, make) => Array.from({ length }, (_, at) => make(at));
let script;

beforeAll(async () => {
  script = await bundleWorker("test/adapters/fixtures/worker.ts");
});

async function startWorker(adapter, flags = []) {
  const proxy = await startProxy(store);
  const { url, logged } = await startWorkerd({
    script,
    flags,
    redis: { url: proxy.url, token: store.token },
  });

  const open = (variant, body) =>
    request(new URL(`/${adapter}/${variant}`, url), { method: "POST", agent: false }).end(
      JSON.stringify({ key: "k", ...body }),
    );
  async function send(variant, body) {
    const [response] = await once(open(variant, body), "response");
    return [response.statusCode, await text(response)];
  }
  async function reset(sending) {
    sending.on("error", () => {}).socket.resetAndDestroy();
    // A later request's answer shows that workerd has seen the reset.
    await send("arrivals");
  }
  return { proxy, logged, open, send, reset };
}

describe.each(["edge", "hono"])("%s on workerd", (adapter) => {
  test("overlapping requests, keyed by their bodies, lose no update", async () => {
    const { send } = await startWorker(adapter);
    const answers = await Promise.all(Array.from({ length: 4 }, () => send("patient")));
    expect(answers).toEqual(Array(4).fill([200, "counted"]));
    expect([await count(), await held()]).toEqual([4, false]);
  });

  test("a throw releases, and a bad key, a busy lock and a refusing store are answered", async () => {
    const { send, proxy, logged } = await startWorker(adapter);
    expect([await send("default", { action: "throw" }), await held()]).toEqual([[500, "boom"], false]);
    expect(await send("default", { key: null })).toEqual([400, expect.stringContaining("LOCK_BAD_KEY")]);
    await store.locks.acquire("k");
    expect(await send("impatient")).toEqual([409, expect.stringContaining("LOCK_BUSY")]);
    proxy.always("*", ({ answer }) => answer(401, { error: "WRONGPASS" }));
    expect(await send("default")).toEqual([503, expect.stringContaining("LOCK_UNAVAILABLE")]);
    await expect.poll(() => logged.filter((line) => /answered 503.*WRONGPASS/.test(line))).toHaveLength(1);
  });

  test.each([
    ["off", []],
    ["on", ["enable_request_signal"]],
  ])(
    "with request signals %s, a reset under the work neither frees the lock nor leaves it",
    async (_, flags) => {
      const { open, reset } = await startWorker(adapter, flags);
      const sending = open("default", { action: "pause" });
      await expect.poll(() => store.redis.exists("paused")).toBe(1);
      await reset(sending);
      expect(await held()).toBe(true);
      await resume();
      await expect.poll(held).toBe(false);
      expect(await count()).toBe(1);
    },
  );

  test("with request signals on, a connection reset in the queue cancels the wait", async () => {
    const { open, reset, proxy } = await startWorker(adapter, ["enable_request_signal"]);
    await store.locks.acquire("k");
    const sending = open("patient");
    await store.queued("k", 1);
    await reset(sending);
    await store.queued("k", 0);
    // A wait that runs out ends with an acquire instead.
    expect(proxy.requests).toContain("release");
  });

  describe.each([
    ["today's", []],
    // Here a promise that another request resolves never continues in its own.
    ["older", ["no_handle_cross_request_promise_resolution"]],
  ])("on one module-level locks, with %s compatibility flags", (_, baseFlags) => {
    test("a crowd on one key loses no update", async () => {
      const { send } = await startWorker(adapter, baseFlags);
      expect(await Promise.all(many(40, () => send("shared")))).toEqual(Array(40).fill([200, "counted"]));
      expect([await count(), await held()]).toEqual([40, false]);
    });

    test("a crowd on as many keys is served", async () => {
      const { send } = await startWorker(adapter, baseFlags);
      expect(await Promise.all(many(80, (key) => send("shared", { key, action: "add" })))).toEqual(
        Array(80).fill([200, "counted"]),
      );
    });

    test.each([
      ["off", []],
      ["on", ["enable_request_signal"]],
    ])("with request signals %s, clients that leave the crowd hold up none of the rest", async (_, flags) => {
      const { open, send, reset } = await startWorker(adapter, [...baseFlags, ...flags]);
      const holder = await store.locks.acquire("k");
      const leaving = many(1, () => open("shared"));
      await store.queued("k", 1);
      const staying = many(30, (at) => {
        if (at % 3 === 0) leaving.push(open("shared"));
        return send("shared");
      });
      await expect.poll(async () => (await send("arrivals"))[1]).toBe("41");
      await Promise.all(leaving.map(reset));
      await holder.release();
      expect(await Promise.all(staying)).toEqual(Array(30).fill([200, "counted"]));
      // Without the signal, `waitUntil` sees the work of those who left through.
      await expect.poll(count).toBe(flags.length ? 30 : 41);
      await expect.poll(held).toBe(false);
      expect(await send("shared")).toEqual([200, "counted"]);
    });

    test("duplicates under once all get the one answer", async () => {
      const { send } = await startWorker(adapter, baseFlags);
      expect(await Promise.all(many(20, () => send("once")))).toEqual(Array(20).fill([200, "counted"]));
      expect(await count()).toBe(1);
    });
  });

  test("a finished body is released before it is sent, and keeps its length", async () => {
    const { open } = await startWorker(adapter);
    const [response] = await once(open("default", { action: "large" }), "response");
    expect([await held(), response.headers["content-length"]]).toEqual([false, "20000000"]);
    expect((await text(response)).length).toBe(20_000_000);
  });

  test("a stream whose client stops reading gives the lock up", async () => {
    const { open } = await startWorker(adapter);
    const [response] = await once(open("brief", { action: "flood" }), "response");
    response.on("error", () => {});
    expect(await held()).toBe(true);
    await expect.poll(held).toBe(false);
  });

  test("holds while a stream works", async () => {
    const { open } = await startWorker(adapter);
    const [response] = await once(open("default", { action: "stream" }), "response");
    expect(await held()).toBe(true);
    await resume();
    expect([await text(response), await count(), await held()]).toEqual(["started counted", 1, false]);
  });

  test("a connection reset under an endless stream leaves no lock", async () => {
    const { open, reset, proxy } = await startWorker(adapter);
    const sending = open("capped", { action: "endless" });
    const [response] = await once(sending, "response");
    response.on("error", () => {});
    await reset(sending);
    await resume();
    // workerd cancels the body only some of the time. Otherwise maxHold ends it.
    await expect.poll(() => proxy.requests).toContain("release");
    await expect.poll(held).toBe(false);
  });
});

test.each([
  ["off", []],
  ["on", ["enable_request_signal"]],
])(
  "with request signals %s, streamText works for one of five requests at a time, though the first hangs up",
  async (_, flags) => {
    const { open, send, reset } = await startWorker("hono", flags);
    const first = open("text");
    await expect.poll(() => store.redis.exists("paused")).toBe(1);
    const others = many(4, () => send("text"));
    await store.queued("k", 4);
    await reset(first);
    await resume();
    expect((await Promise.all(others)).sort()).toEqual([2, 3, 4, 5].map((count) => [200, `order ${count}`]));
  },
);

test("calls that workerd stops in the queue of a module-level locks hold up none of the rest", async () => {
  const { open, send } = await startWorker("bare");
  const arrived = (total) => expect.poll(async () => (await send("arrivals"))[1]).toBe(`${total}`);
  const holder = await store.locks.acquire("k");
  const leaving = many(12, () => open("run").on("error", () => {}));
  await arrived(12);
  const staying = many(12, () => send("run"));
  await arrived(24);
  for (const { socket } of leaving) socket.resetAndDestroy();
  await arrived(24);
  await holder.release();
  expect(await Promise.all(staying)).toEqual(Array(12).fill([200, "counted"]));
});

test("a full default wait takes at most 25 subrequests, with push and without, on a cold script cache", async () => {
  const workers = [await startWorker("edge"), await startWorker("hono")];
  workers[1].proxy.always("subscribe", ({ answer }) => answer(400, { error: "ERR not served" }));
  // A key each, since the first in a queue asks most often.
  await store.locks.acquire([0, 1]);
  await store.redis.scriptFlush();
  const answers = await Promise.all(workers.map(({ send }, key) => send("default", { key })));
  expect(answers.map(([status]) => status)).toEqual([409, 409]);
  for (const { proxy } of workers) {
    expect(proxy.requests.length).toBeGreaterThan(2);
    expect(proxy.requests.length).toBeLessThanOrEqual(25);
  }
});
