// The Worker of batch-workerd.test.ts.
import { env } from "cloudflare:workers";
import { AsyncLocalStorage } from "node:async_hooks";
import { Redis } from "@upstash/redis/cloudflare";
import { createLocks } from "lockstile";

const locks = createLocks({ redis: Redis.fromEnv(env) });
const tenant = new AsyncLocalStorage();
const options = { key: "a", wait: "1m" };

const tellTenant = (name) =>
  locks.batch({ ...options, name }, async (inputs) => {
    await scheduler.wait(1);
    return inputs.map(() => tenant.getStore() ?? "nobody");
  });

const calls = {
  batch: locks.batch({ ...options, name: "batch" }, (orders) => ({
    results: orders.map(() => "sold"),
    writes: [["RPUSH", "to-ship", ...orders]],
  })),
  transaction: locks.transaction({ ...options, name: "transaction" }, (order, tx) => {
    tx.write(["RPUSH", "to-ship", order]);
    return "sold";
  }),
  "in-global-scope": tellTenant("in-global-scope"),
};

export default {
  fetch(request, _, context) {
    const { call, input, keepAlive } = Object.fromEntries(new URL(request.url).searchParams);
    if (!call) return new Response();
    const waitUntil = keepAlive && ((promise) => context.waitUntil(promise));
    return tenant.run(input, async () => {
      calls[call] ??= tellTenant(call);
      const result = await calls[call](input, { waitUntil }).catch(({ code, applied }) => ({
        code,
        applied,
      }));
      return Response.json(result);
    });
  },
};
