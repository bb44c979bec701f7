// The examples on `transaction` and `batch`, each with callers who wait together.
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { PGlite } from "@electric-sql/pglite";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { startProxy } from "../support/proxy.js";
import { inLine } from "../support/queue.js";
import { useStore } from "../support/store.js";
import { bundleWorker, startWorkerd } from "../support/workerd.js";
import { codeUnder, example, exampleText, load, loseReply } from "./support.js";

const store = useStore();
const commits = (proxy) => proxy.requests.filter((name) => name === "commit").length;

const together = (key, call, inputs) =>
  inLine(
    store,
    key,
    inputs.map((input) => () => call(input)),
  );
const ordersForTea = (...ids) => ids.map((id) => ({ id, sku: "tea" }));

describe("the pages on transactions and batches", () => {
  test("the transaction records exactly the orders that it sold, and a repeat once", async () => {
    const { sell } = await load(codeUnder("transactions", "Transactions"), { locks: store.locks });
    await store.redis.hset("item:tea", { stock: 2 });
    const orders = ordersForTea("a", "a", "b", "c").map((order) => ({ ...order, user: "ann" }));
    expect((await together("tea", sell, orders)).map(({ sold }) => sold)).toEqual([true, true, true, false]);
    expect((await store.redis.keys("order:*")).sort()).toEqual(["order:ann:a", "order:ann:b"]);
    expect(await store.redis.ttl("order:ann:a")).toBeGreaterThan(29 * 24 * 3600);
  });

  test("the batch seats the guests in one request, and tells the one who has no seat", async () => {
    const assignSeats = vi.fn(async () => new Map(Object.entries({ cy: "A1", ann: "A2" })));
    const { seat } = await load(codeUnder("batch", "Batches"), { locks: store.locks, assignSeats });
    const seats = await together("gala", (id) => seat({ id, event: "gala" }), ["ann", "bob", "cy"]);
    expect(seats).toMatchObject(["A2", { message: "Sold out", statusCode: 409 }, "A1"]);
    expect(assignSeats.mock.calls).toEqual([["gala", ["ann", "bob", "cy"]]]);
  });
});

describe("carts in a rush", () => {
  const cart = (id, ...lines) => ({
    id,
    user: "ann",
    items: lines.map(([sku, quantity]) => ({ sku, quantity })),
  });
  const stock = () => store.redis.mget("stock:tea", "stock:jam");

  async function start() {
    await store.redis.mset({ "stock:tea": 5, "stock:jam": 2 });
    const proxy = await startProxy(store);
    const { checkOut } = await example("carts-in-a-rush", { locks: proxy.locks });
    return { proxy, checkOut, checkOutTogether: (...carts) => together("stock", checkOut, carts) };
  }

  test("different carts are served in one turn, and get all their items or none", async () => {
    const { proxy, checkOutTogether } = await start();
    const bought = await checkOutTogether(
      cart("a", ["tea", 1], ["jam", 1]),
      cart("b", ["tea", 1], ["jam", 2]),
      cart("c", ["tea", 3], ["tea", 3]),
      cart("d", ["tea", 1], ["unknown", 1]),
      cart("e", ["jam", 1], ["tea", 2], ["tea", 1]),
    );
    expect(bought).toEqual([true, false, false, false, true]);
    expect([await stock(), commits(proxy)]).toEqual([["1", "0"], 1]);
  });

  test("a repeated cart is bought once, in the same turn or a later one", async () => {
    const { checkOut, checkOutTogether } = await start();
    const [a, b] = [cart("a", ["jam", 2]), cart("b", ["tea", 1])];
    expect([await checkOutTogether(a, a), await checkOut(b), await checkOut(a)].flat()).toEqual(
      Array(4).fill(true),
    );
    expect(await stock()).toEqual(["4", "0"]);
  });

  test("a buyer who loses the reply buys once, a changed cart needs a new id, and ids are each user's own", async () => {
    const { proxy, checkOut } = await start();
    const first = cart("1", ["tea", 2]);
    await loseReply(proxy, () => checkOut(first));
    expect(await checkOut(first)).toBe(true);
    await expect(checkOut(cart("1", ["tea", 1]))).rejects.toMatchObject({ code: "LOCK_MISMATCH" });
    expect(await checkOut({ ...cart("1", ["tea", 1]), user: "bob" })).toBe(true);
    expect([await checkOut(cart("2", ["jam", 3])), await checkOut(cart("3", ["jam", 2]))]).toEqual([
      false,
      true,
    ]);
    expect(await stock()).toEqual(["2", "0"]);
  });

  test("a bad cart fails alone", async () => {
    const { checkOut, checkOutTogether } = await start();
    const bought = await checkOutTogether(
      cart("a", ["tea", 1], ["jam", -5]),
      cart("b", ["tea", 1]),
      cart("d", ["tea", "1"]),
    );
    expect(bought).toMatchObject([{ name: "RangeError" }, true, { name: "RangeError" }]);
    await expect(checkOut(cart(undefined, ["tea", 1]))).rejects.toMatchObject({ code: "LOCK_BAD_KEY" });
    expect(await stock()).toEqual(["4", "2"]);
  });
});

describe("stock in SQL", () => {
  let postgres;
  afterAll(() => postgres?.close());

  async function start() {
    postgres ??= new PGlite();
    await postgres.exec(`DROP TABLE IF EXISTS stock, sales; ${exampleText("stock-in-sql.sql")}`);
    await postgres.exec("INSERT INTO stock VALUES ('tea', 3)");
    const inTransaction = vi.fn((work) => postgres.transaction(work));
    const { sell } = await example("stock-in-sql", { locks: store.locks, inTransaction });
    return { inTransaction, sellTo: sell, sell: (order) => sell("ann", order) };
  }

  async function books() {
    const [stock, sales] = await postgres.exec("SELECT units FROM stock; SELECT * FROM sales ORDER BY 2");
    return { left: stock.rows[0].units, sold: sales.rows.map((sale) => sale.order_id.replace(":ann", "")) };
  }

  test("one SQL transaction sells what there is, in order, and a repeated order once", async () => {
    const { sell, inTransaction } = await start();
    const sold = await together("tea", sell, ordersForTea("a", "b", "a", "c", "d"));
    expect(sold).toEqual([true, true, true, true, false]);
    expect(inTransaction).toHaveBeenCalledOnce();
    expect(await books()).toEqual({ left: 0, sold: ["a", "b", "c"] });
    expect(await sell({ id: "e", sku: "unknown" })).toBe(false);
  });

  test("buyers whose holder lost the lock after its COMMIT are told unknown, and a retry sells no more", async () => {
    const { sell, inTransaction } = await start();
    inTransaction.mockImplementationOnce((work) =>
      postgres.transaction(work).finally(() => store.locks.forceRelease("tea")),
    );
    const orders = ordersForTea("a", "b");
    expect(await together("tea", sell, orders)).toMatchObject(
      Array(2).fill({ code: "LOCK_BATCH_FAILED", applied: "unknown" }),
    );
    expect(await together("tea", sell, orders)).toEqual([true, true]);
    expect(await books()).toEqual({ left: 1, sold: ["a", "b"] });
  });

  test("two users with one order id get a unit each", async () => {
    const { sellTo } = await start();
    for (const user of ["ann", "bob", "ann"]) expect(await sellTo(user, { id: "1", sku: "tea" })).toBe(true);
    expect((await books()).left).toBe(1);
  });

  test("an id that Postgres would refuse fails alone", async () => {
    const { sell } = await start();
    const outcomes = await Promise.allSettled(ordersForTea("a", "\0", undefined, "b").map(sell));
    expect(outcomes.map(({ value, reason }) => value ?? reason.name)).toEqual([
      true,
      "TypeError",
      "TypeError",
      true,
    ]);
    expect(await books()).toEqual({ left: 1, sold: ["a", "b"] });
  });
});

describe("a flash sale on Workers", () => {
  const SIGN_IN = 'const signedInUser = async (request) => request.headers.get("user");';

  async function start(edit = (code) => code) {
    await store.redis.set("stock:tea", 3);
    const proxy = await startProxy(store);
    mkdirSync(".tmp", { recursive: true });
    const folder = mkdtempSync(".tmp/worker-");
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(
      `${folder}/index.ts`,
      edit(exampleText("flash-sale-on-workers.ts").replace(/^declare .*/m, SIGN_IN)),
    );
    const script = await bundleWorker(`${folder}/index.ts`);
    const { url } = await startWorkerd({ script, redis: { url: proxy.url, token: store.token } });
    const tabs = new Map();

    async function buy(id, user = "ann") {
      const tab = request(new URL(`/items/tea/orders/${id}`, url), {
        method: "PUT",
        agent: false,
        headers: { user },
      }).end();
      tabs.set(id, tab);
      return (await json((await once(tab, "response"))[0])).sold;
    }

    async function closeTab(id) {
      tabs.get(id).socket.resetAndDestroy();
      // A later request's answer shows that workerd has seen the reset.
      await (await fetch(url)).text();
    }
    return { proxy, url, buy, closeTab };
  }

  /** Resolves to what the buyers behind the holder are told, when its tab closes after it has taken their orders. */
  async function closeHoldersTab({ proxy, buy, closeTab }) {
    // Only a holder that is still running sends its commit again.
    const cut = vi.fn(({ reset }) => closeTab("holder").then(reset));
    proxy.once("commit", cut);
    const [, ...others] = await together("tea", buy, ["holder", "b", "c"]);
    expect(cut).toHaveBeenCalledOnce();
    return others;
  }
  const left = () => store.redis.get("stock:tea");

  test("one turn sells what there is, and a repeated order once", async () => {
    const { proxy, buy } = await start();
    expect(await together("tea", buy, ["a", "b", "a", "c", "d"])).toEqual([true, true, true, true, false]);
    expect([await store.redis.get("stock:tea"), commits(proxy)]).toEqual(["0", 1]);
  });

  test("two users with the order id 1 get a unit each, and nobody buys unless signed in", async () => {
    const { url, buy } = await start();
    expect(await together("tea", (user) => buy("1", user), ["ann", "bob"])).toEqual([true, true]);
    expect((await fetch(new URL("/items/tea/orders/1", url), { method: "PUT" })).status).toBe(401);
    expect([await buy("1", "bob"), await left()]).toEqual([true, "1"]);
  });

  test("a holder whose tab closes finishes its batch, and its buyer's repeat gets the result", async () => {
    const worker = await start();
    expect(await closeHoldersTab(worker)).toEqual([true, true]);
    expect(await left()).toBe("0");
    expect(await worker.buy("holder")).toBe(true);
  });

  test("without waitUntil that holder is stopped, and another serves the rest", async () => {
    const worker = await start((code) => code.replace("c.executionCtx.waitUntil(call)", "call"));
    expect(await closeHoldersTab(worker)).toEqual([true, true]);
    expect(await left()).toBe("1");
    expect([await worker.buy("holder"), await left()]).toEqual([true, "0"]);
  });
});
