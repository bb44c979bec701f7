import { Hono } from "hono";
import * as edge from "lockstile/edge";
import * as hono from "lockstile/hono";
import { afterEach, describe, expect, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { isHeld, useErrorLog } from "./support.js";

const store = useStore();
useErrorLog();
afterEach(() => vi.useRealTimers());

const newRequest = () => new Request("http://127.0.0.1/");
const optionsOf = (key, more) => ({ locks: store.locks, key, ...more });
const sale = [["INCR", "sold"]];
const outcome = async () => ({
  sold: await store.redis.get("sold"),
  held: [await isHeld(store.locks, "account"), await isHeld(store.locks, "item")],
});

/** Both give a handler under two locks. Its work gets the lease that a user would find, and the outer one. */
const adapters = {
  edge: (outer, inner, work) =>
    edge.withLock(outer, (request) => {
      const outerLease = edge.leaseOf(request);
      return edge.withLock(inner, () => work(edge.leaseOf(request), outerLease))(request);
    }),
  Hono(outer, inner, work) {
    const keepLease = (c, next) => {
      c.set("outer", c.var.lease);
      return next();
    };
    const app = new Hono()
      .use(hono.lock(outer), keepLease, hono.lock(inner))
      .get("/", (c) => work(c.var.lease, c.var.outer))
      .onError((error) => Promise.reject(error));
    return async (request) => app.fetch(request);
  },
};

describe.each(Object.entries(adapters))("two locks around one %s handler", (_, nest) => {
  test("let it commit while both are held", async () => {
    const handler = nest(optionsOf("account"), optionsOf("item"), async (lease) => {
      await lease.commit(sale, { release: true });
      return new Response("sold");
    });
    expect(await (await handler(newRequest())).text()).toBe("sold");
    expect(await outcome()).toEqual({ sold: "1", held: [false, false] });
  });

  test.each([
    ["", {}],
    [", under once", { once: { id: "k", caller: false } }],
  ])("abort its signal and refuse its commit once the outer is lost%s", async (_, more) => {
    const seen = [];
    const handler = nest(optionsOf("account"), optionsOf("item", more), async (lease, outer) => {
      const { signal } = lease;
      await store.locks.forceRelease("account");
      await failure(outer.commit([]));
      seen.push(signal.aborted, (await failure(lease.commit(sale))).code);
      return new Response("sold");
    });
    await expect(handler(newRequest())).rejects.toMatchObject({ code: "LOCK_LOST" });
    expect(seen).toEqual([true, "LOCK_LOST"]);
    expect(await outcome()).toEqual({ sold: null, held: [false, false] });
  });

  test("refuse its commit when it wakes from a freeze that outlasted the outer lease", async () => {
    const handler = nest(
      optionsOf("account", { ttl: "1m" }),
      optionsOf("item", { ttl: "4m" }),
      async (lease) => {
        vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 120_000 });
        const committed = lease.commit(sale);
        vi.useRealTimers();
        await committed;
        return new Response("sold");
      },
    );
    await expect(handler(newRequest())).rejects.toMatchObject({ code: "LOCK_LOST" });
    expect(await outcome()).toEqual({ sold: null, held: [false, false] });
  });
});

describe("locks that get one Request, but are not inside each other", () => {
  const sell = async (request) => {
    await edge.leaseOf(request).commit(sale);
    return new Response("sold");
  };

  test("a fallback is served after the first handler has failed", async () => {
    const request = newRequest();
    await failure(edge.withLock(optionsOf("account"), () => Promise.reject(new Error("No")))(request));
    expect(await (await edge.withLock(optionsOf("item"), sell)(request)).text()).toBe("sold");
  });

  test("a second call of one handler is served after the first has failed", async () => {
    const [request, started, fail] = [newRequest(), gate(), gate()];
    const work = vi.fn(sell).mockImplementationOnce(async () => {
      started.open();
      await fail;
      throw new Error("No");
    });
    const handler = edge.withLock(optionsOf("item", { wait: "50s" }), work);
    const first = failure(handler(request));
    await started;
    const second = handler(request);
    fail.open();
    expect([(await first).message, await (await second).text()]).toEqual(["No", "sold"]);
  });
});
