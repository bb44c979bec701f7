import { stockKey } from "../../functions/shop/records.js";
import { audit } from "./audit.js";
import { auditCalls } from "./calls.js";
import { startCustomers } from "./customers.js";
import { startDatabase } from "./database.js";
import { BATCH_ROUND, ROUND, runRound } from "./faults.js";
import { NETWORK_FAULTS, startNetwork } from "./network.js";
import { cart, claimOrCart, isClaim, OPENING_STOCK, saleOf } from "./orders.js";
import { seededRandom } from "./random.js";
import { startSeller } from "./sellers.js";
import { hasFlashSale } from "./shops.js";
import { missingEvidence } from "./verdict.js";

export const SELLERS = 8;
const CALM_ORDERS = 50;
export const ORDERS_BETWEEN_ROUNDS = 40;
export const MOST_EXTRA_ROUNDS = 8;

async function readBooks({ redis }, answers) {
  const keys = [
    ...Object.keys(OPENING_STOCK).map(stockKey),
    ...answers.map(({ order }) => saleOf(order).receiptKey),
  ];
  const values = await redis.mget(keys);
  return new Map(keys.map((key, index) => [key, values[index]]));
}

/** Runs one shop through the storm on a database of its own, and audits it. */
export async function runStorm(shop, { seed, rounds, folder, bundle }) {
  const [round, makeOrder] = hasFlashSale(shop) ? [BATCH_ROUND, claimOrCart] : [ROUND, cart];
  const faults = Object.fromEntries([...round, ...NETWORK_FAULTS].map((name) => [name, 0]));
  const onFault = (name) => faults[name]++;
  let othersInHand = 0;
  const onBatchCaught = (others) => {
    othersInHand += others;
  };
  const crashes = [];
  const onCrash = (code, signal) => crashes.push(signal ?? `exit code ${code}`);

  const database = await startDatabase(folder);
  await Promise.all(
    Object.entries(OPENING_STOCK).map(([sku, stock]) => database.redis.set(stockKey(sku), stock)),
  );
  const network = await startNetwork(database.url, seededRandom(seed, "network"), onFault);
  const sellers = await Promise.all(
    Array.from({ length: SELLERS }, (_, number) =>
      startSeller({ bundle, shop, storeUrl: network.urlFor(number), token: database.token, onCrash }),
    ),
  );
  const customers = startCustomers(seed, sellers, makeOrder);

  await customers.moreOrders(CALM_ORDERS);
  // Faults overlap, so the callers whom one has struck may fall to the next before they have an answer.
  const provesTooLittle = () =>
    Object.values(faults).includes(0) ||
    missingEvidence(shop, { ...auditCalls(customers.calls, []), othersInHand }).length > 0;
  for (let count = 0; count < rounds || (provesTooLittle() && count < rounds + MOST_EXTRA_ROUNDS); count++) {
    network.setStormy(true);
    const randomFor = (index) => seededRandom(seed, `fault ${count}.${index}`);
    await runRound(round, { database, network, sellers, customers, onBatchCaught }, randomFor, onFault);
    await customers.moreOrders(ORDERS_BETWEEN_ROUNDS);
  }
  network.setStormy(false);
  const { answers, calls, untypedErrors, ...tally } = await customers.leave();
  await Promise.all(sellers.map((seller) => seller.kill()));
  network.close();

  const books = await readBooks(database, answers);
  await database.close();
  const history = await database.history();
  const claims = calls.filter(({ order }) => isClaim(order));
  const findings = {
    ...audit({ opening: OPENING_STOCK, answers, books, history }),
    ...(hasFlashSale(shop) && auditCalls(claims, history)),
  };
  return { ...findings, faults, crashes, othersInHand, ...tally, untypedErrors: [...untypedErrors] };
}
