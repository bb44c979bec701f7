import middy from "@middy/core";
import { lock } from "lockstile/middy";
import { skuLock } from "../shop/decision.js";
import { parseSku } from "../shop/input.js";
import { readStock, stockKey } from "../shop/records.js";
import { unknownSku } from "../shop/sales.js";
import { type Accepted, accept, toHttp } from "./http.js";
import { locks } from "./locks.js";

// A plain GET may come from a replica that lags. `read` comes from the primary.
export const handler = middy()
  .use(accept(parseSku))
  .use(
    lock({
      locks,
      key: ({ input: sku }: Accepted<string>) => skuLock(sku),
      read: ({ input: sku }) => [stockKey(sku)],
      mode: "shared",
    }),
  )
  .handler(async ({ input: sku }, { lease }) => {
    const stock = readStock(sku, lease.value(stockKey(sku)));
    return toHttp(stock === undefined ? unknownSku(sku) : { status: 200, body: { sku, stock } });
  });
