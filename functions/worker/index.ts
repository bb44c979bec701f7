import { Redis } from "@upstash/redis/cloudflare";
import { type Context, Hono } from "hono";
import { bearerAuth } from "hono/bearer-auth";
import { HTTPException } from "hono/http-exception";
import { createLocks, type Locks } from "lockstile";
import { lock } from "lockstile/hono";
import { type Answer, BadInput, refusal } from "../shop/answers.js";
import { type Order, parseJson, parseOrder } from "../shop/input.js";
import { orderLockKeys, orderReadKeys, placeOrder } from "../shop/orders.js";
import { faultIn, type Secrets } from "./secrets.js";

interface Shop {
  Bindings: Secrets;
  Variables: { order: Order };
}

/** A Worker may have six requests awaiting an answer, and one that hangs keeps its place until it is aborted. */
const REQUEST_TIMEOUT = 5000;

function locksFor({ env }: Context<Shop>): Locks {
  const trimmed = {
    ...env,
    UPSTASH_REDIS_REST_URL: env.UPSTASH_REDIS_REST_URL.trim(),
    UPSTASH_REDIS_REST_TOKEN: env.UPSTASH_REDIS_REST_TOKEN.trim(),
  };
  const redis = Redis.fromEnv(trimmed, { signal: () => AbortSignal.timeout(REQUEST_TIMEOUT) });
  return createLocks({ redis });
}

const respond = ({ status, body }: Answer, headers: HeadersInit = {}): Response =>
  Response.json(body, { status, headers });

const app = new Hono<Shop>({ strict: false });

app.use(async (c, next) => {
  const fault = faultIn(c.env);
  if (!fault) return bearerAuth<Shop>({ token: c.env.SHOP_SECRET.trim() })(c, next);
  console.error(fault);
  return respond(refusal(500, "NOT_CONFIGURED", fault));
});

app.post(
  "/orders",
  async (c, next) => {
    c.set("order", parseOrder(parseJson(new Uint8Array(await c.req.arrayBuffer()))));
    await next();
  },
  lock<Shop>({
    locks: locksFor,
    key: (c) => orderLockKeys(c.var.order),
    read: (c) => orderReadKeys(c.var.order),
  }),
  async (c) => respond(await placeOrder(c.var.order, c.var.lease)),
);

app.all("/orders", () =>
  respond(refusal(405, "METHOD_NOT_ALLOWED", "Orders are sent with POST"), { Allow: "POST" }),
);

app.notFound(() => respond(refusal(404, "NOT_FOUND", "The only route is POST /orders")));

app.onError((error) => {
  if (error instanceof BadInput) return respond(error.answer);
  // Only the bearer check throws these.
  if (error instanceof HTTPException) {
    const answer = refusal(401, "UNAUTHORIZED", "Send the shop's secret as Authorization: Bearer <secret>");
    return respond(answer, { "WWW-Authenticate": "Bearer" });
  }
  console.error(error);
  return respond(refusal(500, "INTERNAL_ERROR", "The order may not have been placed. Send it again"));
});

export default app;
