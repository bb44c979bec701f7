import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "@upstash/redis";
import * as z from "zod";
import { bundleService, OSLS, SHOP } from "./shop/bundle.js";
import { claimDatabase } from "./shop/claim-database.js";
import { defaultRegion, readFlags, regionFlag, runCommand, stageFlag, UsageError } from "./shop/command.js";

const USAGE = `Usage: npm run deploy -- [flags]

Bundles the sample shop and deploys it to your AWS account with osls.
Needs UPSTASH_REDIS_REST_URL, UPSTASH_REDIS_REST_TOKEN and AWS credentials.

  --stage NAME      Default: dev
  --region NAME     Default: AWS_REGION, or us-east-1
  --package FOLDER  Deploy nothing. Write the zip and the CloudFormation template to FOLDER`;

const PACKAGE_FILES = ["lockstile-shop.zip", "cloudformation-template-update-stack.json"];

const flags = z.object({
  stage: stageFlag.default("dev"),
  region: regionFlag.prefault(defaultRegion),
  package: z.string().min(1, "takes a folder").optional(),
});

const variable = z.string("is not set").trim().min(1, { error: "is not set", abort: true });
const variables = z.object({
  UPSTASH_REDIS_REST_URL: variable.regex(
    /^https:\/\/[\w.-]+(:\d+)?\/?$/,
    "must be the database's REST address, https://<name>.upstash.io, without quotes",
  ),
  UPSTASH_REDIS_REST_TOKEN: variable.regex(
    /^[\w.+/=-]+$/,
    "must be the token alone, without quotes or spaces",
  ),
});

await runCommand(async () => {
  const { stage, region, package: output } = readFlags(USAGE, flags);
  const { data: database, error } = variables.safeParse(process.env);
  if (error) throw new UsageError(error.issues.map(({ path, message }) => `${path} ${message}`).join("\n"));

  if (!output) {
    const { UPSTASH_REDIS_REST_URL: url, UPSTASH_REDIS_REST_TOKEN: token } = database;
    await claimDatabase(new Redis({ url, token, enableTelemetry: false }), stage);
  }

  const { folder } = await bundleService(SHOP);
  const osls = spawn(
    process.execPath,
    [OSLS, output ? "package" : "deploy", "--stage", stage, "--region", region],
    { cwd: folder, env: { ...process.env, ...database }, stdio: "inherit" },
  );
  process.prependListener("exit", () => osls.kill());
  const [status] = await once(osls, "exit");
  if (status !== 0) return 1;

  if (output) {
    // A folder that was there before may hold files that belong in git.
    if (mkdirSync(output, { recursive: true })) writeFileSync(join(output, ".gitignore"), "*\n");
    for (const file of PACKAGE_FILES) copyFileSync(join(folder, ".serverless", file), join(output, file));
    console.log(`Wrote the package to ${output}. Its template holds the database's token: do not commit it.`);
  }
  return 0;
});
