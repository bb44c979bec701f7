import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";

export const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));

const NEEDED = ["lua", "src", "scripts", "test", "package.json", "tsconfig.json", "vitest.config.ts"];

/** Copies what the tests need, so that no interruption can leave a mutant in the checkout. */
export function copyProject(from, to) {
  const filter = (path) => basename(path) !== "node_modules";
  for (const name of NEEDED) cpSync(join(from, name), join(to, name), { recursive: true, filter });
  symlinkSync(join(CHECKOUT, "node_modules"), join(to, "node_modules"), "junction");
}

/** The text of the mutant's file with the mutation in it. */
export function mutatedText(root, { name, file, find, put }) {
  const pieces = readFileSync(join(root, file), "utf8").split(find);
  if (pieces.length !== 2) throw new Error(`"${name}" matches ${file} ${pieces.length - 1} times, not once`);
  return pieces.join(put);
}

/** Awaits `action` while the copy holds the mutant. */
export async function withMutant(copy, mutant, action) {
  const path = join(copy, mutant.file);
  const original = readFileSync(path);
  writeFileSync(path, mutatedText(copy, mutant));
  try {
    return await action();
  } finally {
    writeFileSync(path, original);
  }
}
