// The control: deduct-stock with a plain read and a plain write in place of the lock. It oversells.
import middy from "@middy/core";
import { accept, serverTiming, toHttp } from "../../functions/lambda/http.js";
import { redis } from "../../functions/lambda/locks.js";
import { parseOrder } from "../../functions/shop/input.js";
import { decideOrder, orderReadKeys } from "../../functions/shop/orders.js";
import { readPlainly } from "../shop/plain-read.js";

export const handler = middy()
  .use(accept(parseOrder))
  .handler(async ({ input, receivedAt }) => {
    const { answer, writes } = decideOrder(input, await readPlainly(redis, orderReadKeys(input)));
    for (const write of writes) await redis.exec([...write]);
    return toHttp(answer, serverTiming(receivedAt, receivedAt));
  });
