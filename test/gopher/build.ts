import { execFile } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const FOLDER = fileURLToPath(new URL(".", import.meta.url));

/** Resolves to the engine's program, which is built once for each state of its sources. */
export async function buildGopher(): Promise<string> {
  const hash = createHash("sha1");
  for (const name of readdirSync(FOLDER).sort()) {
    if (/\.go$|^go\./.test(name)) hash.update(readFileSync(join(FOLDER, name)));
  }
  const program = join(FOLDER, ".tmp", `gopher-${hash.digest("hex")}`);
  if (existsSync(program)) return program;

  // Renamed into place, so that another process never starts half a file.
  const draft = `${program}.${randomUUID()}`;
  await promisify(execFile)("go", ["build", "-buildvcs=false", "-o", draft], { cwd: FOLDER }).catch(
    (cause) => {
      throw cause.code === "ENOENT" ? new Error("This needs Go on the PATH", { cause }) : cause;
    },
  );
  renameSync(draft, program);
  return program;
}
