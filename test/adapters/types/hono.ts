import { type Context, Hono } from "hono";
import type { Lease, Locks } from "lockstile";
import { type LockEnv, lock } from "lockstile/hono";
import { expectTypeOf } from "vitest";

declare const locks: Locks;
declare function locksFor(url: string): Locks;
type App = { Bindings: { URL: string }; Variables: { user: string } };

new Hono().post("/:sku", lock({ locks, key: (c) => c.req.param("sku") }), (c) => {
  expectTypeOf(c.var.lease).toEqualTypeOf<Lease>();
  expectTypeOf(c.req.param("sku")).toEqualTypeOf<string>();
  return c.text("");
});

new Hono().use(lock({ locks, key: "a" })).get("/", (c) => {
  expectTypeOf(c.var.lease).toEqualTypeOf<Lease>();
  return c.text("");
});

const app = new Hono<App & LockEnv>();
app.use(lock({ locks: (c: Context<App>) => locksFor(c.env.URL), key: (c) => c.var.user }));
app.get("/", (c) => {
  expectTypeOf(c.var.lease).toEqualTypeOf<Lease>();
  return c.text("");
});

new Hono<App>().post("/", lock<App>({ locks: (c) => locksFor(c.env.URL), key: (c) => c.var.user }), (c) => {
  expectTypeOf(c.var.lease).toEqualTypeOf<Lease>();
  expectTypeOf(c.var.user).toEqualTypeOf<string>();
  return c.text("");
});

new Hono().all("/", lock({ locks, key: "a", when: (c) => c.req.method !== "GET" }), (c) => {
  expectTypeOf(c.var.lease).toEqualTypeOf<Lease | undefined>();
  return c.text("");
});

// @ts-expect-error: a route without the lock has no lease
new Hono().get("/", (c) => c.json(c.var.lease));

new Hono<App>().post(
  "/",
  lock<App>({ locks, key: "a", once: { id: (c) => c.req.header("id"), caller: (c) => c.var.user } }),
  (c) => {
    expectTypeOf(c.var.lease.attempt).toEqualTypeOf<number>();
    return c.text("");
  },
);
// @ts-expect-error: once needs a caller
lock({ locks, key: "a", once: { id: "a" } });
// @ts-expect-error: once needs an id
lock({ locks, key: "a", once: { caller: false } });
