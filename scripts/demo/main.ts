import { Redis } from "@upstash/redis";
import { Presets, SingleBar } from "cli-progress";
import { startLocalUpstash } from "lockstile/local";
import * as z from "zod";
import { MAX_QUANTITY } from "../../functions/shop/input.js";
import { type Service, SHOP } from "../shop/bundle.js";
import { defaultRegion, readFlags, regionFlag, runCommand, stageFlag, UsageError } from "../shop/command.js";
import { booksOf } from "./books.js";
import { startOffline } from "./offline.js";
import { runReadmeSale, sellerOn, withReadmeHandler } from "./readme-sale.js";
import { drawResults } from "./results.js";
import { type Plan, runSale, type Sale, type Span } from "./sale.js";
import { createClient, MAX_CONCURRENCY, type Stage } from "./stage.js";
import { drawTimeline, WAITING, WORKING } from "./timeline.js";

const MAX_ORDERS = 100_000;
/** Added to each request to the local store, in milliseconds, in place of a network. */
const ROUND_TRIP = 10;

const USAGE = `Usage: npm run demo -- [flags]

Sends more orders than there is stock to the sample shop: without the lock, with it, and in batches.
Then it runs the README's sale, with every order sent twice and restocks in between.
Exits with 1 if the books of any sale but the first do not balance.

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

async function withProgress<Result>(
  title: string,
  plan: Plan,
  sell: (onAnswer: () => void) => Promise<Result>,
): Promise<Result> {
  const format = `${title.padEnd(8)}  {bar} {value}/{total} orders`;
  const bar = new SingleBar({ format, noTTYOutput: true, linewrap: true }, Presets.shades_classic);
  const stop = (): void => bar.stop();
  bar.start(plan.orders, 0);
  process.once("exit", stop);
  return sell(() => bar.increment()).finally(stop);
}

type Sales = { unlocked?: Sale<Span>; locked: Sale<Span>; batched: Sale; README?: Sale };

async function sellSafely(stage: Stage, plan: Plan): Promise<Sales> {
  return {
    locked: await withProgress("locked", plan, (tick) => runSale(stage, "deduct-stock", plan, tick)),
    batched: await withProgress("batched", plan, (tick) => runSale(stage, "flash-sale", plan, tick)),
  };
}

async function sellLocally(plan: Plan): Promise<Sales> {
  console.error(`Starting a local Upstash (${ROUND_TRIP} ms a round trip) and serverless-offline`);
  const store = await startLocalUpstash({ latency: ROUND_TRIP });
  const start = async (name: string, service: Service) => ({
    name,
    ...(await startOffline(service, name, store)),
  });
  // serverless.yml knows nothing of the control, which is the same service with other handlers.
  const handlers = { ...SHOP.handlers, "deduct-stock": "scripts/demo/unlocked.ts" };
  const [control, shop] = await Promise.all([
    start("control", withReadmeHandler({ ...SHOP, handlers })),
    start("demo", SHOP),
  ]);

  const redis = new Redis({ url: store.url, token: store.token, enableTelemetry: false });

  const unlocked = await withProgress("unlocked", plan, (tick) =>
    runSale(control, "deduct-stock", plan, tick),
  );
  const safe = await sellSafely(shop, plan).finally(shop.close);
  const README = await withProgress("README", plan, (tick) =>
    runReadmeSale(sellerOn(control), redis, plan, tick),
  );
  await control.close();
  return { unlocked, ...safe, README };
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
  const { unlocked, ...safe } = sales;
  const { locked, batched } = safe;

  const sections = [
    `Orders: ${plan.orders}, ${plan.concurrency} at a time. Stock: ${plan.stock}.`,
    drawResults(sales),
    unlocked &&
      `Unlocked: ${WORKING} from reading the stock to writing it\n${drawTimeline(unlocked.outcomes)}`,
    `Locked: ${WAITING} waiting, ${WORKING} holding the lock\n${drawTimeline(locked.outcomes)}`,
    stage &&
      `The demo's SKUs and receipts stay in the stage's database. Their names hold ${locked.sku} or ${batched.sku}.`,
    Object.entries(safe)
      .map(([title, sale]) => verdictOn(title, sale))
      .join("\n"),
  ];
  console.log(`\n${sections.filter(Boolean).join("\n\n")}`);
  return Object.values(safe).every((sale) => booksOf(sale).balanced) ? 0 : 1;
});
