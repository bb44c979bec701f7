import middy from "@middy/core";
import type {
  APIGatewayProxyEvent,
  APIGatewayProxyHandler,
  APIGatewayProxyHandlerV2,
  Context,
  ScheduledHandler,
  SQSHandler,
  SQSRecord,
} from "aws-lambda";
import { field, type Lease, type Locks } from "lockstile";
import { deadlineOf, type HttpAnswer, lockEachRecord, withLock } from "lockstile/lambda";
import { expectTypeOf } from "vitest";

declare const locks: Locks;
type Order = { sku: string };

const direct = withLock({ locks, key: (order: Order) => order.sku }, async (order, { lease }) => {
  expectTypeOf(order).toEqualTypeOf<Order>();
  expectTypeOf(lease).toEqualTypeOf<Lease>();
  return 1;
});
expectTypeOf(direct).returns.resolves.toEqualTypeOf<number>();

const skipping = withLock({ locks, key: "tick", onBusy: () => undefined }, async () => 1);
expectTypeOf(skipping).returns.resolves.toEqualTypeOf<number | undefined>();

const http = withLock({ locks, key: (event) => event.path }, async (_event: APIGatewayProxyEvent) => "done");
expectTypeOf(http).returns.resolves.toEqualTypeOf<string | HttpAnswer>();

withLock({ locks, key: (order: Order, _context: Context) => order.sku }, (_order, context) => {
  expectTypeOf(context.logStreamName).toEqualTypeOf<string>();
});

withLock({ locks, key: "a", when: (order: Order) => order.sku !== "" }, (_order, { lease }) => {
  expectTypeOf(lease).toEqualTypeOf<Lease | undefined>();
});

export const v1: APIGatewayProxyHandler = withLock({ locks, key: (event) => event.path }, async () => ({
  statusCode: 200,
  body: "",
}));
export const v2: APIGatewayProxyHandlerV2 = withLock(
  { locks, key: (event) => event.rawPath },
  async () => "ok",
);
export const tick: ScheduledHandler = withLock({ locks, key: "tick", onBusy: () => {} }, async () => {});
export const inMiddy = middy<Order>().handler(direct);

export const queue: SQSHandler = lockEachRecord(
  { locks, key: (record) => record.body, reportBatchItemFailures: true },
  (record, lease) => {
    expectTypeOf(record.body).toEqualTypeOf<string>();
    expectTypeOf(lease).toEqualTypeOf<Lease>();
  },
);

lockEachRecord(
  { locks, key: (record: SQSRecord) => record.body, when: () => true, reportBatchItemFailures: true },
  (record, lease) => {
    expectTypeOf(record).toEqualTypeOf<SQSRecord>();
    expectTypeOf(lease).toEqualTypeOf<Lease | undefined>();
  },
);

// @ts-expect-error: a busy record is never acknowledged
lockEachRecord({ locks, key: "a", reportBatchItemFailures: true, onBusy: () => {} }, () => {});

export const manual = (_event: unknown, context: Context) =>
  locks.run("a", { deadline: deadlineOf(context) }, () => 1);

withLock(
  {
    locks,
    key: (order: Order) => order.sku,
    once: { id: "a", keep: "1d", fingerprint: (order) => order.sku },
  },
  (_order, { lease }) => lease.token,
);

const dated = withLock(
  {
    locks,
    key: (order: Order) => order.sku,
    once: { id: (order) => order.sku, fingerprint: (order) => order },
  },
  async (order, { lease }) => {
    expectTypeOf(order).toEqualTypeOf<Order>();
    expectTypeOf(lease.attempt).toEqualTypeOf<number>();
    return { at: new Date() };
  },
);
expectTypeOf(dated).returns.resolves.toEqualTypeOf<{ at: string }>();
export const datedInMiddy = middy<Order>().handler(dated);

declare const sometimes: boolean;
const skipped = withLock({ locks, key: "a", once: { id: "a" }, when: () => sometimes }, () => new Date());
expectTypeOf(skipped).returns.resolves.toEqualTypeOf<Date | string>();
const switched = withLock(
  { locks, key: "a", once: sometimes && { id: "a" } },
  (_, { lease }) => new Date(lease.token),
);
expectTypeOf(switched).returns.resolves.toEqualTypeOf<Date | string>();
expectTypeOf(withLock({ locks, key: "a" }, () => new Date())).returns.resolves.toEqualTypeOf<Date>();

export const v2Once: APIGatewayProxyHandlerV2 = withLock(
  {
    locks,
    key: (event) => event.rawPath,
    once: { id: (event) => event.headers.id, caller: (event) => event.headers.user },
  },
  async () => ({ statusCode: 201, headers: { Location: "/1" } }),
);

lockEachRecord({ locks, key: "a", once: { id: (record) => record.body } }, (_, lease) => lease.attempt);
// @ts-expect-error: only once counts attempts
lockEachRecord({ locks, key: "a", reportBatchItemFailures: true }, (_, lease) => lease.attempt);
// @ts-expect-error: only once counts attempts
withLock({ locks, key: "a" }, (_, { lease }) => lease.attempt);

// @ts-expect-error: once needs an id
withLock({ locks, key: "a", once: true }, () => 1);
// @ts-expect-error: once needs an id
withLock({ locks, key: "a", once: { name: "sell" } }, () => 1);
// @ts-expect-error: keep needs a unit
withLock({ locks, key: "a", once: { id: "a", keep: 3600 } }, () => 1);
withLock({ locks, key: "a", once: { id: "a", keep: Infinity } }, () => 1);
// @ts-expect-error: once needs an id
lockEachRecord({ locks, key: "a", once: true }, () => {});
// @ts-expect-error: a bad record would make the good ones run again
lockEachRecord({ locks, key: "a" }, () => {});
// @ts-expect-error: the same
lockEachRecord({ locks, key: "a", once: false, reportBatchItemFailures: false }, () => {});
// @ts-expect-error: the same, for those that when exempts
lockEachRecord({ locks, key: "a", once: { id: "a" }, when: () => sometimes }, () => {});
lockEachRecord(
  {
    locks,
    key: "a",
    once: { id: (record) => record.body },
    when: () => sometimes,
    reportBatchItemFailures: true,
  },
  (_, lease) => lease?.attempt,
);

withLock({ locks, key: "a", read: (order: Order) => [field(order.sku, "stock"), "open"] }, () => 1);
