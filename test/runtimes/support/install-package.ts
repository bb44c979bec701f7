import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { copyCheckout, must, pack } from "../../package/support.js";
import { bin, RUNTIMES, SCRATCH } from "./programs.js";

/** Packs the checkout and installs the tarball beside the runtimes, so that they load what a user would. */
export async function setup() {
  if (!existsSync(bin("node"))) throw new Error("The runtimes are missing. Run: test/runtimes/install.sh");
  const copy = mkdtempSync(join(tmpdir(), "lockstile-runtimes-"));
  try {
    copyCheckout(copy);
    await must(RUNTIMES, "npm", "install", "--no-save", "--ignore-scripts", await pack(copy));
  } finally {
    rmSync(copy, { recursive: true });
  }
}

export function teardown() {
  rmSync(SCRATCH, { recursive: true, force: true });
}
