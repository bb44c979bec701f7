import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { order, stockOf, untilAnswered } from "../shop/support.js";
import { useStore } from "../support/store.js";
import { complete, databaseOf, stage } from "./support/programs.js";
import { oneTo, watch } from "./support/watch.js";

// The checkout's own. The one that comes with wrangler needs Node 22.
const { Miniflare } = createRequire(resolve("package.json"))("miniflare");

const store = useStore();

test("wrangler's dry run bundles the Worker without a warning, and that bundle sells the stock once", async () => {
  const cwd = join(stage("functions"), "functions/worker");
  const output = await complete(["wrangler", "deploy", "--dry-run", "--outdir", "out"], { cwd });
  expect(output).toContain("--dry-run: exiting now");
  expect(output).not.toMatch(/warning/i);
  const script = readFileSync(join(cwd, "out/index.js"), "utf8");
  expect(script).toContain("node_modules/lockstile/dist/core/");

  const worker = new Miniflare({
    script,
    modules: true,
    compatibilityDate: JSON.parse(readFileSync(join(cwd, "wrangler.json"), "utf8")).compatibility_date,
    cf: false,
    host: "127.0.0.1",
    telemetry: { enabled: false },
    bindings: { ...databaseOf(store), SHOP_SECRET: "open-sesame", UPSTASH_DISABLE_TELEMETRY: "1" },
  });
  onTestFinished(() => worker.dispose());
  const buy = async (id) => {
    const response = await worker.dispatchFetch("http://127.0.0.1/orders", {
      method: "POST",
      headers: { Authorization: "Bearer open-sesame" },
      body: JSON.stringify(order(id, { tea: 1 })),
    });
    return { status: response.status, body: await response.json() };
  };

  await store.redis.set("shop:stock:tea", 3);
  const answers = await Promise.all(oneTo(5).map((id) => untilAnswered(() => buy(id))));
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 200, 409, 409]);
  expect(await stockOf(store, "tea")).toEqual([0]);
  await watch(store).noStreamOpen();
});
