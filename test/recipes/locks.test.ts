// The recipes that use plain locks.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { example, listen, serveAsAws } from "./support.js";

const store = useStore();
const holders = async (key) => (await store.locks.inspect(key)).holders;

describe("a cart", () => {
  async function start() {
    await store.redis.mset({ "stock:tea": 5, "stock:coffee": 3 });
    const { buy } = await example("cart", { locks: store.locks });
    return (cart, { user = "ann", id = crypto.randomUUID() } = {}) =>
      buy(user, id, new Map(Object.entries(cart)));
  }
  const stock = () => store.redis.mget("stock:tea", "stock:coffee");

  test("carts in opposite orders get all their items or none", async () => {
    const buy = await start();
    const carts = [
      { tea: 1, coffee: 1 },
      { coffee: 1, tea: 1 },
    ];
    const sold = await Promise.all([...carts, ...carts].map((cart) => buy(cart)));
    expect([sold.filter(Boolean).length, await stock()]).toEqual([3, ["2", "0"]]);
    expect(await buy({ cocoa: 1 })).toBe(false);
  });

  test("a retry buys nothing more, in whatever order it lists its items, and ids are each user's own", async () => {
    const buy = await start();
    expect(await buy({ tea: 1, coffee: 2 }, { id: "1" })).toBe(true);
    expect([await buy({ coffee: 2, tea: 1 }, { id: "1" }), await stock()]).toEqual([true, ["4", "1"]]);
    await expect(buy({ tea: 2, coffee: 2 }, { id: "1" })).rejects.toMatchObject({ code: "LOCK_MISMATCH" });
    expect(await buy({ tea: 1, coffee: 2 }, { id: "1", user: "bob" })).toBe(false);
  });

  test.each([-5, 0, 0.1, null])("a quantity of %s is refused", async (quantity) => {
    await expect((await start())({ tea: quantity })).rejects.toThrow(RangeError);
    expect(await stock()).toEqual(["5", "3"]);
  });

  test("a cart that waits for tea holds up a later order for coffee", async () => {
    const buy = await start();
    const tea = await store.locks.acquire("tea");
    const cart = buy({ tea: 1, coffee: 3 });
    await store.queued("coffee", 1);
    const later = buy({ coffee: 1 });
    await store.queued("coffee", 2);
    await tea.release();
    expect([await cart, await later]).toEqual([true, false]);
  });
});

test("readers share the catalogue, and a later reader waits behind the writer", async () => {
  const { readCatalogue, rebuildCatalogue } = await example("readers-and-writer", { locks: store.locks });
  const done = gate();
  const order = [];
  const calls = [readCatalogue(() => done), readCatalogue(() => done)];
  await expect.poll(() => holders("catalogue")).toHaveLength(2);
  calls.push(rebuildCatalogue(() => order.push("writer")));
  await store.queued("catalogue", 1);
  calls.push(readCatalogue(() => order.push("reader")));
  await store.queued("catalogue", 2);
  done.open();
  await Promise.all(calls);
  expect(order).toEqual(["writer", "reader"]);
});

describe("a cap on calls", () => {
  const start = () => example("rate-limit", { locks: store.locks });

  test("the sixth call waits until one of five is over", async () => {
    const { callPartner } = await start();
    const answer = gate();
    let arrived = 0;
    const partner = createServer(async (_, response) => {
      arrived++;
      await answer;
      response.end("1");
    });
    const url = await listen(partner);
    const calls = Array.from({ length: 6 }, () => callPartner(url));
    await expect.poll(() => arrived).toBe(5);
    await store.queued("partner-api", 1);
    answer.open();
    expect(await Promise.all(calls)).toEqual([1, 1, 1, 1, 1, 1]);
  });

  test("of six quick calls, the last is granted a second or more after the first", async () => {
    const { callPartner } = await start();
    const url = await listen(createServer((_, response) => response.end("1")));
    const before = Date.now();
    for (let call = 0; call < 6; call++) await callPartner(url);
    // A lower bound, which a slow machine cannot break.
    expect(Date.now() - before).toBeGreaterThanOrEqual(999);
  });

  test("while the partner answers 429, the sixth call is still a second or more after the first", async () => {
    const { callPartner } = await start();
    const url = await listen(createServer((_, response) => response.writeHead(429).end()));
    const before = Date.now();
    for (let call = 0; call < 6; call++) await expect(callPartner(url)).rejects.toThrow("429");
    expect(Date.now() - before).toBeGreaterThanOrEqual(999);
  });
});

describe("a hand-over", () => {
  async function start(status) {
    const messages = [];
    await serveAsAws(
      createServer(async (request, response) => {
        messages.push(await json(request));
        response.writeHead(status).end();
      }),
    );
    const ship = vi.fn();
    const handlers = await example("transfer", { locks: store.locks, ship });
    return { ...handlers, messages, ship };
  }

  test("the lock is held between the two functions, and a repeated message ships nothing", async () => {
    const { reserve, fulfil, messages, ship } = await start(202);
    await reserve({ orderId: "o1" });
    const [between] = await holders("o1");
    ship.mockImplementation(async () =>
      expect(await holders("o1")).toMatchObject([{ token: between.token }]),
    );
    await fulfil(messages[0]);
    await fulfil(messages[0]);
    expect([ship.mock.calls.length, await holders("o1")]).toEqual([1, []]);
  });

  test("a message that could not be sent frees the lock", async () => {
    const { reserve, messages } = await start(400);
    await failure(reserve({ orderId: "o1" }));
    expect([messages.length, await holders("o1")]).toEqual([1, []]);
  });

  test("a transfer outlasts the deadline", async () => {
    await store.locks.run("o1", { ttl: "2m", deadline: Date.now() + 20_000 }, (lease) => lease.transfer());
    expect((await holders("o1"))[0].timeLeft).toBeGreaterThan(60_000);
  });
});

describe("Express", () => {
  async function start(locks, invoice) {
    const log = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => log.mockRestore());
    const { app } = await example("express", { locks, invoice });
    const url = await listen(createServer(app));
    const response = await fetch(`${url}/accounts/7/invoices`, { method: "POST" });
    return { response, log };
  }

  test("the lock is free by the time that the answer comes", async () => {
    const { response } = await start(store.locks, async () => ({
      number: (await holders("account:7")).length,
    }));
    expect([response.status, await response.json(), await holders("account:7")]).toEqual([
      201,
      { number: 1 },
      [],
    ]);
  });

  test("a lease lost under the work is not answered as a success", async () => {
    const { response, log } = await start(store.locks, () => store.locks.forceRelease("account:7"));
    expect([response.status, await response.json()]).toEqual([500, { code: "LOCK_LOST" }]);
    expect(log).toHaveBeenCalledOnce();
  });

  test("a busy lock is a 409 that names no key", async () => {
    await using _holder = await store.locks.acquire("account:7");
    const { response } = await start((await startProxy(store, { locks: { wait: 0 } })).locks, vi.fn());
    expect([response.status, await response.json()]).toEqual([409, { code: "LOCK_BUSY" }]);
    expect(response.headers.has("Retry-After")).toBe(true);
  });
});
