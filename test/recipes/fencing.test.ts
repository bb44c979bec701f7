import {
  CreateTableCommand,
  DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  UpdateItemCommand,
} from "@aws-sdk/client-dynamodb";
import { PGlite } from "@electric-sql/pglite";
import dynalite from "dynalite";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { exampleText, load, serveAsAws } from "./support.js";

const store = useStore();

/** Each database starts with 10 of tea, and awaits `beforeStatement` ahead of each statement of the recipe. */
async function openDynamo(beforeStatement) {
  await serveAsAws(dynalite({ createTableMs: 0 }));
  const client = new DynamoDBClient();
  const TableName = "items";
  const Key = { sku: { S: "tea" } };
  await client.send(
    new CreateTableCommand({
      TableName,
      BillingMode: "PAY_PER_REQUEST",
      KeySchema: [{ AttributeName: "sku", KeyType: "HASH" }],
      AttributeDefinitions: [{ AttributeName: "sku", AttributeType: "S" }],
    }),
  );
  await vi.waitFor(
    () => client.send(new PutItemCommand({ TableName, Item: { ...Key, stock: { N: "10" } } })),
    20_000,
  );
  const { send } = DynamoDBClient.prototype;
  const spy = vi.spyOn(DynamoDBClient.prototype, "send").mockImplementation(async function (command) {
    if (command instanceof UpdateItemCommand) await beforeStatement();
    return send.call(this, command);
  });
  onTestFinished(() => spy.mockRestore());
  const stock = async () => Number((await client.send(new GetItemCommand({ TableName, Key }))).Item.stock.N);
  return { declared: {}, stock };
}

/** As in a frozen process, no renewal gets out, so a lease runs out on the server. */
async function frozenLocks() {
  const proxy = await startProxy(store, { locks: { ttl: "1s" } });
  proxy.always("renew", () => {});
  return proxy.locks;
}

let postgres;
afterAll(() => postgres?.close());

async function openPostgres(beforeStatement) {
  postgres ??= new PGlite();
  await postgres.exec(`DROP TABLE IF EXISTS items; ${exampleText("fence-postgres.sql")}`);
  await postgres.exec("INSERT INTO items (sku, stock) VALUES ('tea', 10)");
  async function query(sql, values) {
    await beforeStatement();
    return postgres.query(sql, values);
  }
  const stock = async () => (await postgres.query("SELECT stock FROM items")).rows[0].stock;
  return { declared: { db: { query } }, stock };
}

describe.each([
  {
    file: "fence-dynamodb.ts",
    open: openDynamo,
    refusal: /conditional request failed/,
    unfence: (code) => code.replace('Expression: "fence = :token"', 'Expression: "fence >= :token"'),
  },
  {
    file: "fence-postgres.ts",
    open: openPostgres,
    refusal: /later holder/,
    unfence: (code) => code.replace("AND fence = $2", "AND fence >= $2"),
  },
])("$file", ({ file, open, refusal, unfence }) => {
  async function start(code = exampleText(file)) {
    const pauses = new Map();
    let statements = 0;
    const { declared, stock } = await open(() => pauses.get(++statements)?.());
    const { sellOne } = await load(code, { ...declared, locks: store.locks });

    /** Starts a sale, and resolves when it has stopped ahead of its statement with this number. */
    async function pausedSale(number, locks = store.locks) {
      const [reached, resumed] = [gate(), gate()];
      pauses.set(statements + number, () => {
        reached.open();
        return resumed;
      });
      vi.stubGlobal("locks", locks);
      const sale = sellOne("tea");
      vi.stubGlobal("locks", store.locks);
      await Promise.race([reached, sale]);
      return () => {
        resumed.open();
        return sale;
      };
    }

    async function frozenSale(number) {
      const resume = await pausedSale(number, await frozenLocks());
      await expect.poll(async () => (await store.locks.inspect("tea")).holders).toEqual([]);
      return resume;
    }
    return { sellOne, stock, pausedSale, frozenSale };
  }

  test("twelve buyers get the ten that there are", async () => {
    const { sellOne, stock } = await start();
    const sold = [];
    const buyer = async () => {
      for (let order = 0; order < 4; order++) sold.push(await sellOne("tea"));
    };
    await Promise.all([buyer(), buyer(), buyer()]);
    expect([sold.filter(Boolean).length, await stock()]).toEqual([10, 0]);
  });

  test("an item that does not exist is not sold", async () => {
    const { sellOne } = await start();
    await expect(sellOne("coffee")).rejects.toThrow(refusal);
  });

  test.each([
    ["read", 1],
    ["write", 2],
  ])("a holder that is paused past its lease before its %s is refused", async (_, statement) => {
    const { sellOne, stock, frozenSale } = await start();
    const resume = await frozenSale(statement);
    expect([await sellOne("tea"), await sellOne("tea")]).toEqual([true, true]);
    await expect(resume()).rejects.toThrow(refusal);
    expect(await stock()).toBe(8);
  });

  test("a paused holder cannot write between the next holder's read and its write", async () => {
    const { stock, frozenSale, pausedSale } = await start();
    const resumeFirst = await frozenSale(2);
    const resumeSecond = await pausedSale(2);
    await expect(resumeFirst()).rejects.toThrow(refusal);
    expect(await stock()).toBe(10);
    expect([await resumeSecond(), await stock()]).toEqual([true, 9]);
  });

  test("a late write that no later holder has passed lands, and the call reports the lost lease", async () => {
    const { stock, frozenSale } = await start();
    const resume = await frozenSale(2);
    expect([(await failure(resume())).code, await stock()]).toEqual(["LOCK_LOST", 9]);
  });

  test.each([
    ["read", 1],
    ["write", 2],
  ])(
    "a reservation's step that is frozen before its %s is fenced out by its retries",
    async (_, statement) => {
      const { pausedSale, stock } = await start();
      const asSteps = (locks) => ({
        run: (sku, work) => locks.reservation(sku, "job").run({ wait: "20s" }, work),
      });
      await store.locks.reservation("tea", "job").take({ for: "10m" });
      const resume = await pausedSale(statement, asSteps(await frozenLocks()));
      for (let retry = 0; retry < 3; retry++) await (await pausedSale(1, asSteps(store.locks)))();
      await expect(resume()).rejects.toThrow(refusal);
      expect(await stock()).toBe(7);
    },
  );

  test("a buyer who queued before a reservation's step is not fenced out by it", async () => {
    const { pausedSale, stock } = await start();
    const job = store.locks.reservation("tea", "job");
    await job.take({ for: "10m" });
    const step = { run: (_, work) => job.run(work) };
    const waiter = store.locks.acquire("tea", { wait: "1m" });
    await store.queued("tea", 1);
    await (await pausedSale(1, step))();
    await job.release();
    await using lease = await waiter;
    const sell = await pausedSale(1, { run: (_, work) => work(lease) });
    expect([await sell(), await stock()]).toEqual([true, 8]);
  });

  test("without the check on the write, the same pause undoes a sale", async () => {
    const { sellOne, stock, frozenSale } = await start(unfence(exampleText(file)));
    const resume = await frozenSale(2);
    await sellOne("tea");
    await sellOne("tea");
    await failure(resume());
    expect(await stock()).toBe(9);
  });
});
