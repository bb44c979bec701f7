import { copyFileSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const OSLS: string = join(ROOT, "node_modules/serverless/bin/serverless.js");

export interface Service {
  config: string;
  /** The source file of each function. */
  handlers: Record<string, string>;
}

export const SHOP: Service = {
  config: "serverless.yml",
  handlers: Object.fromEntries(
    ["deduct-stock", "flash-sale", "get-stock", "restock", "order-queue", "stock-take"].map((name) => [
      name,
      `functions/lambda/${name}.ts`,
    ]),
  ),
};

export interface Bundle {
  /** Where to run osls. */
  folder: string;
  remove(): void;
}

/** Each bundle has a folder of its own, so that a demo's handlers can never end up in a deployment. */
export async function bundleService({ config, handlers }: Service): Promise<Bundle> {
  mkdirSync(join(ROOT, ".build"), { recursive: true });
  const folder = mkdtempSync(join(ROOT, ".build", "service-"));
  const remove = (): void => {
    process.off("exit", remove);
    rmSync(folder, { recursive: true, force: true });
  };
  // osls writes the database's token into this folder.
  process.on("exit", remove);

  copyFileSync(join(ROOT, config), join(folder, "serverless.yml"));
  await build({
    absWorkingDir: ROOT,
    entryPoints: handlers,
    outdir: join(folder, "functions/lambda"),
    outExtension: { ".js": ".mjs" },
    bundle: true,
    platform: "node",
    format: "esm",
    // The oldest Node that runs these bundles is the demo's.
    target: "node20",
    // The Lambda runtime provides the AWS SDK.
    external: ["@aws-sdk/*"],
    logLevel: "silent",
  });
  return { folder, remove };
}
