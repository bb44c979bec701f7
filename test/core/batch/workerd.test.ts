// On workerd a request stops when its client leaves, and may not use what another request has made.
import { once } from "node:events";
import { get } from "node:http";
import { json } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { gate } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { bundleWorker, startWorkerd } from "../../support/workerd.js";
import { useBatches } from "./support.js";

const { store, together } = useBatches();
const script = await bundleWorker("test/core/batch/worker.ts");

async function startWorker(flag = "nodejs_compat") {
  const proxy = await startProxy(store);
  const { url } = await startWorkerd({
    script,
    flags: [flag],
    redis: { url: proxy.url, token: store.token },
  });
  const open = (query) => get(new URL(`?${new URLSearchParams(query)}`, url), { agent: false });
  const respond = async (query) => (await once(open(query), "response"))[0];
  return { proxy, open, respond, send: (query) => respond(query).then(json) };
}

describe("the holder's client closes its tab", () => {
  const OTHERS = ["bob", "cy", "di"];

  /** It closes while the grant that has taken the others' orders is on its way. */
  async function sellWhileTabCloses(query) {
    const { proxy, open, respond, send } = await startWorker();
    const [granted, closed] = [gate(), gate()];
    proxy.always("combine", async ({ apply, answer }) => {
      const reply = await apply();
      if (/held|aGVsZA/.test(reply)) {
        granted.open();
        await closed;
      }
      answer(200, reply);
    });
    const holder = await store.locks.acquire("a");
    const tab = open({ ...query, input: "ann" }).on("error", () => {});
    await store.queued("a", 1);
    const others = Promise.all(OTHERS.map((input) => send({ ...query, input })));
    await store.queued("a", 4);
    await holder.release();
    await granted;
    tab.socket.resetAndDestroy();
    // A later request's answer shows that workerd has seen the reset.
    (await respond({})).resume();
    closed.open();
    return { answers: await others, shipped: (await store.redis.lrange("to-ship", 0, -1)).toSorted() };
  }

  test.each(["batch", "transaction"])("a %s with waitUntil serves everybody", async (call) => {
    expect(await sellWhileTabCloses({ call, keepAlive: true })).toEqual({
      answers: ["sold", "sold", "sold"],
      shipped: ["ann", ...OTHERS],
    });
  });

  test("a transaction without it serves the others", async () => {
    expect(await sellWhileTabCloses({ call: "transaction" })).toEqual({
      answers: ["sold", "sold", "sold"],
      shipped: OTHERS,
    });
  });

  test("a batch without it fails the others once its lease has run out", async () => {
    expect(await sellWhileTabCloses({ call: "batch" })).toEqual({
      answers: Array(3).fill({ code: "LOCK_BATCH_FAILED", applied: "unknown" }),
      shipped: [],
    });
  });
});

describe.each(["nodejs_compat", "nodejs_als"])("with %s, the work sees no caller's context", (flag) => {
  test.each(["in-global-scope", "in-a-first-request"])("where the batch was defined %s", async (call) => {
    const { send } = await startWorker(flag);
    await send({ call, input: "first" });
    const tenants = ["acme", "globex"].map((input) => () => send({ call, input }));
    expect(await together(tenants)).toEqual(["nobody", "nobody"]);
  });
});
