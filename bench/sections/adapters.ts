// The library's own time: no round trip is added, and nobody else wants the lock.
import middy from "@middy/core";
import { Hono } from "hono";
import type { Command, Lease, Locks } from "lockstile";
import { locked } from "lockstile/decorator";
import { leaseOf, withLock as withEdgeLock } from "lockstile/edge";
import { lock as honoLock } from "lockstile/hono";
import { lockEachRecord, withLock as withLambdaLock } from "lockstile/lambda";
import { lock as middyLock } from "lockstile/middy";
import { connectBothWays } from "../clients.js";
import { medianTime } from "../samples.js";
import type { Figures, Section } from "../section.js";

const CALLS = 60;
/** How many keys are locked, read and written, and the bytes of each value and of the answer. */
const SIZES = { small: { keys: 1, answer: 10_000 }, large: { keys: 10, answer: 100_000 } };
const VALUE = "x".repeat(1000);

type Call = () => Promise<unknown>;

interface Job {
  options: { locks: Locks; key: () => string[]; read?: string[]; once?: { id(): string; caller: false } };
  work(lease?: Pick<Lease, "commit">): Promise<string>;
}

const context = { functionName: "bench", awsRequestId: "1", getRemainingTimeInMillis: () => 60_000 };
const post = (): Request => new Request("http://127.0.0.1/", { method: "POST" });

/** Each returns the function that makes one call. */
const INTERFACES: Record<string, (job: Job) => Call> = {
  "`run` and `once`":
    ({ options: { locks, key, once, read }, work }) =>
    () =>
      once ? locks.once(key(), { id: once.id() }, work) : locks.run(key(), { read }, work),
  Middy({ options: { once, ...options }, work }) {
    const handler = once
      ? middy().handler(withLambdaLock({ ...options, once }, (_, { lease }) => work(lease)))
      : middy()
          .use(middyLock(options))
          .handler((_, { lease }) => work(lease));
    return () => handler({}, { ...context } as never);
  },
  Lambda({ options, work }) {
    const handler = withLambdaLock(options, (_, { lease }) => work(lease));
    return () => handler({}, { ...context });
  },
  // Its `once` stores only that a record has run, so the size of the answer plays no part.
  SQS({ options, work }) {
    const handler = lockEachRecord({ ...options, reportBatchItemFailures: true }, (_, lease) => work(lease));
    return () => handler({ Records: [{ messageId: "1", body: "" }] }, { ...context });
  },
  Edge({ options, work }) {
    const handler = withEdgeLock(options, async (request) => new Response(await work(leaseOf(request))));
    return async () => (await handler(post())).text();
  },
  Hono({ options, work }) {
    const app = new Hono().post("/", honoLock(options), async (c) => c.text(await work(c.var.lease)));
    return async () => (await app.request(post())).text();
  },
  // A decorated method has no lease, so it does not commit.
  Decorator({ options, work }) {
    class Shop {
      @locked(options)
      async sell(): Promise<string> {
        return work();
      }
    }
    return () => new Shop().sell();
  },
};

type Row = Figures[string];

/** `order` returns the function that makes one order of these keys. */
async function timeOrders(order: (stock: string[], writes: Command[]) => Call): Promise<Row> {
  const row: Row = {};
  for (const [size, { keys }] of Object.entries(SIZES)) {
    const stock = Array.from({ length: keys }, (_, index) => `stock:${index}`);
    const writes = stock.map((key): Command => ["SET", key, VALUE]);
    row[`Order, ${size}`] = await medianTime(CALLS, order(stock, writes));
  }
  return row;
}

async function timeFeatures(locks: Locks, wrap: (job: Job) => Call): Promise<Row> {
  const row = await timeOrders((stock, writes) =>
    wrap({
      options: { locks, key: () => stock, read: stock },
      async work(lease) {
        await lease?.commit(writes);
        return "sold";
      },
    }),
  );
  for (const [size, { keys, answer }] of Object.entries(SIZES)) {
    const body = "x".repeat(answer);
    const stock = Array.from({ length: keys }, (_, index) => `stock:${index}`);
    const timeOnce = (id: () => string): Promise<number> =>
      medianTime(
        CALLS,
        wrap({ options: { locks, key: () => stock, once: { id, caller: false } }, work: async () => body }),
      );
    const stored = crypto.randomUUID();
    row[`First \`once\`, ${size}`] = await timeOnce(() => crypto.randomUUID());
    row[`Repeat, ${size}`] = await timeOnce(() => stored);
  }
  return row;
}

const FEATURES = ["Order", "First `once`", "Repeat"];

export const adapters: Section = {
  name: "adapters",
  subject: "Milliseconds",
  columns: Object.fromEntries(
    FEATURES.flatMap((feature) => Object.keys(SIZES).map((size) => [`${feature}, ${size}`, 1])),
  ),
  async measure(rig) {
    const figures: Figures = {};
    const { transports, close } = await connectBothWays(rig);
    for (const [transport, locks] of Object.entries(transports)) {
      await rig.reset();
      // Not counted: the code is still being compiled.
      for (const wrap of Object.values(INTERFACES)) await timeFeatures(locks, wrap);
      for (const [name, wrap] of Object.entries(INTERFACES))
        figures[`${name}, ${transport}`] = await timeFeatures(locks, wrap);
      figures[`\`batch\`, ${transport}`] = await timeOrders((stock, writes) => {
        const sell = locks.batch({ name: "sell", key: stock, read: stock, captures: [] }, (results) => ({
          results,
          writes,
        }));
        return () => sell("order");
      });
      figures[`A reservation's step, ${transport}`] = await timeOrders((stock, writes) => {
        const seats = locks.reservation(
          stock.map((key) => `${key} of ${stock.length}`),
          "cart",
        );
        const taken = seats.take({ for: "10m" });
        return () => taken.then(() => seats.run({ read: stock }, (lease) => lease.commit(writes)));
      });
    }
    close();
    return figures;
  },
};
