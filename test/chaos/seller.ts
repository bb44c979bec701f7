// One process of the shop. It knows nothing of the storm, and an unhandled error ends it.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Redis } from "@upstash/redis";
import { isLockError } from "lockstile";
import { parseClaim, parseOrder } from "../../functions/shop/input.js";
import { isClaim } from "./orders.js";
import { SHOPS } from "./shops.js";

const [shop, url, token] = process.argv.slice(2);
const redis = new Redis({ url, token, automaticDeserialization: false, enableTelemetry: false });
const sell = SHOPS[shop](redis);

const server = createServer(async (request, response) => {
  const order = await json(request).catch(() => undefined);
  if (!order) return response.destroy();
  const parse = isClaim(order) ? parseClaim : parseOrder;
  const { status, body } = await sell(parse(order), request.headers["call-id"]).catch((error) => ({
    status: 503,
    body: isLockError(error) ? { code: error.code, applied: error.applied } : { untypedError: String(error) },
  }));
  response.writeHead(status).end(JSON.stringify(body));
});
server.listen(0, "127.0.0.1", () => process.send(server.address().port));
process.on("disconnect", () => process.exit());
