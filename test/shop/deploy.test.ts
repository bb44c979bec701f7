import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { unzipSync } from "fflate";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { claimDatabase } from "../../scripts/shop/claim-database.js";
import { useStore } from "../support/store.js";
import { delivery, httpEvent, order, sqsEvent, startScript, stockOf } from "./support.js";

const store = useStore();
const TOKEN = "AXsecretTOKEN=";
const database = { UPSTASH_REDIS_REST_URL: "https://127.0.0.1:1", UPSTASH_REDIS_REST_TOKEN: TOKEN };
let folder;

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "lockstile-deploy-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
});

// Always with --package, so that no mistake here can start a deployment.
const deploy = (args, env) =>
  startScript("scripts/deploy.ts", ["--package", join(folder, "out"), ...args], { HOME: folder, ...env })
    .result;

/** Calls a handler in a plain Node process, far from this checkout's node_modules. */
async function invoke(file, event) {
  const program = `
    const { handler } = await import(process.argv[1]);
    const result = await handler(JSON.parse(process.argv[2]), { getRemainingTimeInMillis: () => 20000 });
    console.log(JSON.stringify(result));`;
  const args = ["--input-type=module", "-e", program, pathToFileURL(file).href, JSON.stringify(event)];
  const env = {
    UPSTASH_REDIS_REST_URL: store.url,
    UPSTASH_REDIS_REST_TOKEN: store.token,
    UPSTASH_DISABLE_TELEMETRY: "1",
  };
  return JSON.parse((await promisify(execFile)(process.execPath, args, { env })).stdout);
}

test("osls packages the shop, and each handler runs out of the zip", { timeout: 180_000 }, async () => {
  const pasted = { ...database, UPSTASH_REDIS_REST_TOKEN: ` ${TOKEN}\r\n` };
  const { status, stdout, stderr } = await deploy(["--stage", "prod"], pasted);
  expect(status, stdout + stderr).toBe(0);
  expect(stdout + stderr).not.toContain(TOKEN);

  const { Resources } = JSON.parse(
    readFileSync(join(folder, "out/cloudformation-template-update-stack.json")),
  );
  const all = (type) =>
    Object.values(Resources).flatMap(({ Type, Properties }) => (Type === type ? Properties : []));
  const functions = all("AWS::Lambda::Function");
  expect(functions).toMatchObject(
    ["deduct-stock", "flash-sale", "get-stock", "restock", "order-queue", "stock-take"].map((name) => ({
      FunctionName: `lockstile-shop-prod-${name}`,
      Runtime: "nodejs24.x",
      Environment: { Variables: database },
    })),
  );
  expect(all("AWS::ApiGatewayV2::Route")).toMatchObject(
    ["POST /orders", "POST /claims", "GET /stock", "POST /restocks"].map((RouteKey) => ({
      RouteKey,
      AuthorizationType: "AWS_IAM",
    })),
  );
  expect(all("AWS::Lambda::EventSourceMapping")).toMatchObject([
    {
      EventSourceArn: { "Fn::GetAtt": ["OrderQueue", "Arn"] },
      FunctionResponseTypes: ["ReportBatchItemFailures"],
    },
  ]);
  expect(Resources.OrderQueue.Properties.RedrivePolicy.deadLetterTargetArn).toEqual({
    "Fn::GetAtt": ["OrderDeadLetterQueue", "Arn"],
  });
  expect(all("AWS::Events::Rule")).toMatchObject([{ ScheduleExpression: "cron(0 3 * * ? *)" }]);

  const zip = unzipSync(readFileSync(join(folder, "out/lockstile-shop.zip")));
  expect(Object.keys(zip).sort()).toEqual(
    functions.map(({ Handler }) => Handler.replace(/handler$/, "mjs")).sort(),
  );
  for (const [name, bytes] of Object.entries(zip)) {
    expect(Buffer.from(bytes).includes(TOKEN) || Buffer.from(bytes).includes("scripts/demo")).toBe(false);
    writeFileSync(join(folder, basename(name)), bytes);
  }

  const call = (name, event) => invoke(join(folder, `${name}.mjs`), event);
  expect(await call("restock", httpEvent(delivery("first", { tea: 10 })))).toMatchObject({ statusCode: 200 });
  expect(await call("deduct-stock", httpEvent(order("a", { tea: 2 })))).toMatchObject({ statusCode: 200 });
  expect(await call("flash-sale", httpEvent({ customerId: "c", sku: "tea" }))).toMatchObject({
    statusCode: 200,
  });
  expect(await call("order-queue", sqsEvent(order("b", { tea: 2 })))).toEqual({ batchItemFailures: [] });
  expect(await call("get-stock", { sku: "tea" })).toMatchObject({ body: '{"sku":"tea","stock":5}' });
  expect(await call("stock-take", {})).toMatchObject({ units: 5 });
  expect(await stockOf(store, "tea")).toEqual([5]);
});

test("a database takes one stage again and again, and refuses a second", async () => {
  await claimDatabase(store.redis, "prod");
  await expect(claimDatabase(store.redis, "dev")).rejects.toThrow('holds the stock of the stage "prod"');
  await expect(claimDatabase(store.redis, "prod")).resolves.toBeUndefined();
});

test.each([
  ["no variables", [], {}, /URL is not set\nUPSTASH_REDIS_REST_TOKEN is not set/],
  [
    "a blank token",
    [],
    { ...database, UPSTASH_REDIS_REST_TOKEN: " " },
    /^UPSTASH_REDIS_REST_TOKEN is not set/,
  ],
  ["a quoted token", [], { ...database, UPSTASH_REDIS_REST_TOKEN: `"${TOKEN}"` }, /without quotes/],
  ["the local server", [], { ...database, UPSTASH_REDIS_REST_URL: "http://127.0.0.1:1" }, /REST address/],
  [
    "a TCP address",
    [],
    { ...database, UPSTASH_REDIS_REST_URL: `rediss://:${TOKEN}@127.0.0.1:1` },
    /REST address/,
  ],
  ["a misspelt flag", ["--stag", "prod"], database, /Unknown option '--stag'/],
  ["a bad stage", ["--stage", "my stage"], database, /--stage takes letters/],
  ["a flag that npm kept", [], { ...database, npm_config_stage: "prod" }, /npm kept --stage/],
  ["npm's own --dry-run", [], { ...database, npm_config_dry_run: "true" }, /npm kept --dry-run/],
])("with %s it stops, names the cause and shows no secret", async (_name, args, env, cause) => {
  const { status, stderr } = await deploy(args, env);
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringMatching(cause) });
  expect(stderr).not.toContain(TOKEN);
  expect(readdirSync(folder)).toEqual([]);
});
