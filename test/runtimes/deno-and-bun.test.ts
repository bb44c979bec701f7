import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { useStore } from "../support/store.js";
import { databaseOf, serve, start } from "./support/programs.js";
import { oneTo, watch } from "./support/watch.js";
import { describeWebAdapters } from "./support/web-suite.js";

const store = useStore();
const app = watch(store);

const DENO = ["deno", "run", "--no-lock", "--allow-env", "--allow-net=127.0.0.1", "--v8-flags=--expose-gc"];
const BUN = ["bun", "--no-install", "--expose-gc"];
const NODE = ["node", "--expose-gc"];

describe.each([
  ["Deno", DENO, "deno.js"],
  ["Bun", BUN, "bun.js"],
])("on %s", (_, runtime, file) => {
  let server;
  beforeAll(async () => {
    server = await serve([...runtime, file], { env: databaseOf(store) });
  });
  afterAll(() => server?.stop());

  describeWebAdapters(store, () => server);

  test("the server has logged no error", () => {
    // Deno prints a notice of its own once anybody uses `request.signal`.
    expect(server.output.replace(/^Deno\.serve: request\.signal aborts.*\n/m, "")).toBe(`${server.url}\n`);
  });
});

test.each([
  ["Deno", DENO],
  ["Bun", BUN],
  ["Node 24", NODE],
])("on %s, a program ends by itself after ten calls have contended", async (_, runtime) => {
  const lease = await store.locks.acquire("k");
  const program = start([...runtime, "contend.js"], { env: databaseOf(store) });
  onTestFinished(program.stop);
  await store.queued("k", 10);
  await app.someStreamOpen();
  await lease.release();
  expect(await program.ended).toEqual({ code: 0, output: `${oneTo(10)}\n` });
});
