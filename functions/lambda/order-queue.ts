import type { SQSRecord } from "aws-lambda";
import { lockEachRecord } from "lockstile/lambda";
import { type Order, parseJson, parseOrder } from "../shop/input.js";
import { orderLockKeys, orderReadKeys, placeOrder } from "../shop/orders.js";
import { callerOfMessage } from "./caller.js";
import { locks } from "./locks.js";

const orderIn = (record: SQSRecord): Order =>
  parseOrder(parseJson(Buffer.from(record.body)), callerOfMessage(record));

export const handler = lockEachRecord(
  {
    locks,
    key: (record: SQSRecord) => orderLockKeys(orderIn(record)),
    read: (record) => orderReadKeys(orderIn(record)),
    // serverless.yml enables this on the queue's mapping. Without that, SQS would drop the failed records.
    reportBatchItemFailures: true,
  },
  async (record, lease) => {
    const order = orderIn(record);
    const { status, body } = await placeOrder(order, lease);
    // Every other answer is in the order's receipt. This order has none, so the dead-letter queue must keep it.
    if (body.code === "ID_REUSED") throw new Error(`${JSON.stringify(order.orderId)}: ${body.message}`);
    if (status !== 200) console.warn(JSON.stringify({ orderId: order.orderId, ...body }));
  },
);
