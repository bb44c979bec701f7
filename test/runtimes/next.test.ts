import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { useStore } from "../support/store.js";
import { APPS, complete, databaseOf, RUNTIMES, serve, stage } from "./support/programs.js";
import { oneTo, watch } from "./support/watch.js";
import { describeWebAdapters, post } from "./support/web-suite.js";

const store = useStore();
const app = watch(store);
let server;

beforeAll(async () => {
  const cwd = join(stage(APPS), "apps/next");
  const env = { ...databaseOf(store), RUNTIMES_FOLDER: RUNTIMES };
  await complete(["next", "build"], { cwd, env });
  const command = ["next", "start", "--hostname", "127.0.0.1", "--port", "0"];
  server = await serve(command, { cwd, env: { ...env, NODE_OPTIONS: "--expose-gc" } });
});
afterAll(() => server?.stop());

describe("in a route handler", () => describeWebAdapters(store, () => server));

test("with once, three submits to a route that calls redirect() make one order, and all are redirected", async () => {
  for (const _ of oneTo(3)) {
    const { status, headers } = await post(`${server.url}/order`);
    expect([status, headers.get("Location")]).toEqual([307, "/thanks"]);
  }
  expect(await app.notes()).toEqual(["ordered"]);
});

describe("a server action", () => {
  /** Submits a form of the page as a browser without JavaScript does. */
  async function submit(form) {
    const url = `${server.url}/checkout`;
    const page = await (await fetch(url)).text();
    const body = new FormData();
    body.set(new RegExp(`<form id="${form}".*?name="(\\$ACTION_ID_\\w+)"`).exec(page)[1], "");
    const response = await post(url, { body, headers: { Origin: server.url } });
    await response.text();
    return response;
  }

  test("takes turns with others of its kind", async () => {
    const responses = await Promise.all(oneTo(8).map(() => submit("count")));
    expect(responses.map(({ status }) => status)).toEqual(Array(8).fill(200));
    expect(await store.redis.get("count")).toBe("8");
    await app.noStreamOpen();
  });

  test("that calls redirect() inside locks.once runs for one of three submits, and all are redirected", async () => {
    const responses = [...(await Promise.all([submit("pay"), submit("pay")])), await submit("pay")];
    expect(responses.map(({ status, headers }) => [status, headers.get("Location")])).toEqual(
      Array(3).fill([303, "/receipt"]),
    );
    expect(await app.notes()).toEqual(["paid"]);
  });

  test("that commits and then calls redirect() keeps its minHold, so a second submit is refused", async () => {
    const [first, second] = [await submit("order"), await submit("order")];
    expect([first, second].map(({ headers }) => headers.get("Location"))).toEqual([
      "/thanks",
      "/already-ordered",
    ]);
    expect(await store.redis.get("orders")).toBe("1");
  });
});

describe("with force-cache and without readYourWrites", () => {
  const call = async (step) => (await post(`${server.url}/cached?step=${step}`)).json();

  test("Next does answer a repeated command from its cache", async () => {
    await store.redis.set("plain", "old");
    expect(await call("get")).toBe("old");
    await store.redis.set("plain", "new");
    expect(await call("get")).toBe("old");
  });

  test("work that lasts three times its ttl keeps the lock", async () => {
    const working = call("work");
    await app.noted("working");
    await expect(store.locks.acquire("k", { wait: "9s" })).rejects.toMatchObject({ code: "LOCK_BUSY" });
    await app.finish();
    expect([await working, await store.redis.get("done")]).toEqual(["done", "1"]);
    expect(await app.holders("k")).toBe(0);
  });

  test("waiters get their turns, and leave no stream open", async () => {
    const lease = await store.locks.acquire("k");
    const tokens = oneTo(4).map(() => call("token"));
    await store.queued("k", 4);
    await app.someStreamOpen();
    await lease.release();
    expect(new Set(await Promise.all(tokens)).size).toBe(4);
    await app.noStreamOpen();
  });

  test("inspect sees the lock as it is now", async () => {
    expect(await call("holders")).toBe(0);
    expect(await store.locks.run("k", () => call("holders"))).toBe(1);
  });
});

test("the server has logged no error", () => {
  // Next's own lines on starting begin with a mark.
  expect(server.output.split("\n").filter((line) => !/^\s*([▲✓-]|$)/.test(line))).toEqual([]);
});
