import { Presets, SingleBar } from "cli-progress";
import { startLocalUpstash } from "lockstile/local";
import * as z from "zod";
import { MAX_QUANTITY } from "../../functions/shop/input.js";
import { type Service, SHOP } from "../shop/bundle.js";
import { defaultRegion, readFlags, regionFlag, runCommand, stageFlag, UsageError } from "../shop/command.js";
import { booksOf } from "./books.js";
import { startOffline } from "./offline.js";
import { drawResults } from "./results.js";
import { type Plan, runSale, type Sale, type Seller } from "./sale.js";
import { createClient, MAX_CONCURRENCY, type Stage } from "./stage.js";
import { drawTimeline, WAITING, WORKING } from "./timeline.js";

const MAX_ORDERS = 100_000;
/** Added to each request to the local store, in milliseconds, in place of a network. */
const ROUND_TRIP = 10;

const USAGE = `Usage: npm run demo -- [flags]

Sends more orders than there is stock to the sample shop: without the lock, with it, and in batches.
Exits with 1 if the books of the locked or the batched sale do not balance.

  --orders N       Orders to send, for one unit each. Default: 200
  --stock N        Units on sale. Default: 100
  --concurrency N  Orders in flight at once. Default: 20
  --stage NAME     Use your deployed stage instead of a local shop, with SKUs of the demo's own
  --region NAME    That stage's region. Default: AWS_REGION, or us-east-1`;

function count(most: number, fallback: number): z.ZodType<number> {
  const error = `takes a whole number from 1 to ${most}, in digits alone`;
  const digits = z.string().trim().regex(/^\d+$/, error).transform(Number);
  return digits.refine((value) => value >= 1 && value <= most, error).default(fallback);
}

const flags = z.object({
  orders: count(MAX_ORDERS, 200),
  stock: count(MAX_QUANTITY, 100),
  concurrency: count(MAX_CONCURRENCY, 20),
  stage: stageFlag.optional(),
  region: regionFlag.optional(),
});

async function withProgress(title: string, stage: Stage, seller: Seller, plan: Plan): Promise<Sale> {
  const format = `${title.padEnd(8)}  {bar} {value}/{total} orders`;
  const bar = new SingleBar({ format, noTTYOutput: true, linewrap: true }, Presets.shades_classic);
  const stop = (): void => bar.stop();
  bar.start(plan.orders, 0);
  process.once("exit", stop);
  return runSale(stage, seller, plan, () => bar.increment()).finally(stop);
}

type Sales = { unlocked?: Sale; locked: Sale; batched: Sale };

async function sellSafely(stage: Stage, plan: Plan): Promise<Sales> {
  return {
    locked: await withProgress("locked", stage, "deduct-stock", plan),
    batched: await withProgress("batched", stage, "flash-sale", plan),
  };
}

async function sellLocally(plan: Plan): Promise<Sales> {
  console.error(`Starting a local Upstash (${ROUND_TRIP} ms a round trip) and serverless-offline`);
  const store = await startLocalUpstash({ latency: ROUND_TRIP });
  const start = async (name: string, service: Service) => ({
    name,
    ...(await startOffline(service, name, store)),
  });
  // serverless.yml knows nothing of the control, which is the same service with one handler swapped.
  const handlers = { ...SHOP.handlers, "deduct-stock": "scripts/demo/unlocked.ts" };
  const [control, shop] = await Promise.all([start("control", { ...SHOP, handlers }), start("demo", SHOP)]);

  const unlocked = await withProgress("unlocked", control, "deduct-stock", plan).finally(control.close);
  return { unlocked, ...(await sellSafely(shop, plan).finally(shop.close)) };
}

function sellOnStage(name: string, region: string, plan: Plan): Promise<Sales> {
  console.error(`Using the stage ${name} in ${region}`);
  return sellSafely({ name, client: createClient({ region }) }, plan);
}

function verdictOn(title: string, sale: Sale): string {
  const { balanced, sold, left } = booksOf(sale);
  return `The ${title} shop sold ${sold} of ${sale.stock} and has ${left} left: its books ${balanced ? "balance" : "DO NOT balance"}.`;
}

await runCommand(async () => {
  const { stage, region, ...plan } = readFlags(USAGE, flags);
  if (region && !stage) throw new UsageError("--region goes with --stage");
  const sales = stage ? await sellOnStage(stage, region ?? defaultRegion(), plan) : await sellLocally(plan);
  const { unlocked, locked, batched } = sales;

  const sections = [
    `Orders: ${plan.orders}, ${plan.concurrency} at a time. Stock: ${plan.stock}.`,
    drawResults(sales),
    unlocked &&
      `Unlocked: ${WORKING} from reading the stock to writing it\n${drawTimeline(unlocked.outcomes)}`,
    `Locked: ${WAITING} waiting, ${WORKING} holding the lock\n${drawTimeline(locked.outcomes)}`,
    stage &&
      `The demo's SKUs and receipts stay in the stage's database. Their names hold ${locked.sku} or ${batched.sku}.`,
    `${verdictOn("locked", locked)}\n${verdictOn("batched", batched)}`,
  ];
  console.log(`\n${sections.filter(Boolean).join("\n\n")}`);
  return booksOf(locked).balanced && booksOf(batched).balanced ? 0 : 1;
});
