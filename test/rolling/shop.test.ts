import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { buildSync } from "esbuild";
import { beforeAll, beforeEach, expect, test } from "vitest";
import { claim, delivery, loadShop, order, stockOf, untilAnswered } from "../shop/support.js";
import { useStore } from "../support/store.js";
import { BOTH_WAYS, useReleases } from "./releases.js";

const store = useStore();
const releases = useReleases(store, "0.2.0");
const [ann, bob] = [{ userId: "AIDAANN" }, { userId: "AIDABOB" }];
const shops = {};

/** The shop's rules as 0.2.0 had them, on the locks of 0.2.0. */
beforeAll(async () => {
  const folder = mkdtempSync(join(tmpdir(), "lockstile-shop-"));
  execFileSync("tar", ["-x", "-C", folder], {
    input: execFileSync("git", ["archive", "d5c7733:functions/shop"]),
  });
  const outfile = join(folder, "shop.mjs");
  buildSync({
    stdin: { contents: 'export * from "./orders.ts"; export * from "./claims.ts";', resolveDir: folder },
    alias: { lockstile: resolve("src/core/base/keys.ts") },
    nodePaths: [resolve("node_modules")],
    bundle: true,
    format: "esm",
    outfile,
  });
  const { createFlashSale, orderLockKeys, orderReadKeys, placeOrder } = await import(
    pathToFileURL(outfile).href
  );
  rmSync(folder, { recursive: true });
  const { locks } = releases.old;
  const sell = createFlashSale(locks);
  shops.old = {
    order: (body) =>
      locks.run(orderLockKeys(body), { read: orderReadKeys(body) }, (lease) => placeOrder(body, lease)),
    claim: (body) => sell(body),
  };
});

beforeEach(async () => {
  shops.new = await loadShop(store);
  await shops.new.restock(delivery("first", { tea: 5 }));
});

test.each(BOTH_WAYS)("what the %s shop sold, the %s one does not sell again", async (first, second) => {
  const buy = async (shop) => [
    await shop.order(order("1", { tea: 1 }), ann),
    await shop.claim(claim("c", "tea"), ann),
  ];
  const answers = await buy(shops[first]);
  expect(await buy(shops[second])).toEqual(answers);
  expect(await stockOf(store, "tea")).toEqual([3]);
});

test("the old shop sells nothing for a repeat by the second caller to use an id", async () => {
  for (const iam of [ann, bob]) await shops.new.order(order("1", { tea: 1 }), iam);
  await shops.old.order(order("1", { tea: 1 }));
  expect(await stockOf(store, "tea")).toEqual([3]);
});

test("a customer whom the old shop refused is sold one unit by the new, which the old then repeats", async () => {
  expect((await shops.old.claim(claim("c", "milk"))).status).toBe(404);
  await shops.new.restock(delivery("second", { milk: 2 }));
  const answer = await shops.new.claim(claim("c", "milk"), ann);
  expect(await shops.old.claim(claim("c", "milk"))).toEqual({ ...answer, status: 200 });
  expect(await stockOf(store, "milk")).toEqual([1]);
});

test("a crowd that sends each order to both shops at once buys each unit once", async () => {
  const sendToBoth = (id) =>
    Promise.all(
      [shops.old, shops.new].map((shop) => untilAnswered(() => shop.order(order(id, { tea: 1 }), ann))),
    );
  const pairs = await Promise.all([..."abcdefgh"].map(sendToBoth));
  for (const [old, current] of pairs) expect(current).toEqual(old);
  expect(pairs.filter(([{ status }]) => status === 200)).toHaveLength(5);
  expect(await stockOf(store, "tea")).toEqual([0]);
});
