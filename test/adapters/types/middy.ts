import middy from "@middy/core";
import type { APIGatewayProxyEventV2, Context } from "aws-lambda";
import { type Lease, type Locks, path } from "lockstile";
import { type LockContext, lock } from "lockstile/middy";
import middy6 from "middy6";
import { expectTypeOf } from "vitest";

declare const locks: Locks;
type Order = { sku: string };

middy()
  .use(
    lock({
      locks,
      key: (order: Order) => order.sku,
      label: (order, { awsRequestId }) => order.sku + awsRequestId,
    }),
  )
  .use(lock({ locks, key: path("warehouse"), contextKey: "warehouse", mode: "shared" }))
  .handler(async (order, context) => {
    expectTypeOf(order).toEqualTypeOf<Order>();
    expectTypeOf(context.lease).toEqualTypeOf<Lease>();
    expectTypeOf(context.warehouse).toEqualTypeOf<Lease>();
    expectTypeOf(context.awsRequestId).toEqualTypeOf<string>();
    // @ts-expect-error: only the named keys are added
    context.other;
  });

middy6<Order>()
  .use(lock({ locks, key: (order: Order) => order.sku }))
  .handler(async (order, { lease }) => {
    expectTypeOf(order).toEqualTypeOf<Order>();
    expectTypeOf(lease).toEqualTypeOf<Lease>();
  });

middy()
  .use(
    lock({
      locks,
      key: async (event: APIGatewayProxyEventV2) => event.pathParameters?.sku,
      when: (event) => event.requestContext.http.method !== "GET",
      onBusy: (error, event) => ({ statusCode: 429, body: error.code + event.rawPath }),
    }),
  )
  .handler(async (_event, { lease }) => {
    expectTypeOf(lease).toEqualTypeOf<Lease | undefined>();
  });

expectTypeOf<LockContext>().toExtend<Context & { lease: Lease }>();
expectTypeOf<LockContext<"cart">["cart"]>().toEqualTypeOf<Lease>();

// @ts-expect-error: a misspelt option
lock({ locks, key: "a", wiat: "1s" });
// @ts-expect-error: the adapter supplies the deadline
lock({ locks, key: "a", deadline: 1 });
// @ts-expect-error: an object is no key
lock({ locks, key: (order: Order) => order });
// @ts-expect-error: once belongs to withLock
lock({ locks, key: "a", once: true });
