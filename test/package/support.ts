import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

// A user's shell has none of the test runner's variables, and no credentials may reach these programs.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(VITEST|UPSTASH_REDIS|KV_|NODE_(ENV|PATH))/.test(name),
);
const env = {
  ...Object.fromEntries(inherited),
  NO_COLOR: "1",
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_update_notifier: "false",
  npm_config_prefer_offline: "true",
};

/** Resolves to the exit code and the output, also of a program that fails. */
export function run(cwd, program, ...args) {
  return new Promise((done) => {
    execFile(program, args, { cwd, env, timeout: 600_000 }, (error, stdout, stderr) =>
      done({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

export async function must(cwd, program, ...args) {
  const { code, stdout, stderr } = await run(cwd, program, ...args);
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} ended with ${code}:\n${stdout}${stderr}`);
}

export const tool = (name) => resolve("node_modules/.bin", name);

/** Copies the checkout's sources, so that building them disturbs no other test. */
export function copyCheckout(to) {
  for (const name of readdirSync(".")) {
    if (/^(node_modules|dist|\.(?!gitignore|npmrc).*)$/.test(name)) continue;
    const filter = (file) => !/lua\.generated|node_modules|\.tmp/.test(file);
    cpSync(name, join(to, name), { recursive: true, filter });
  }
}

/** Resolves to the tarball's path. `npm pack` has to build first, as on a fresh clone. */
export async function pack(copy) {
  symlinkSync(resolve("node_modules"), join(copy, "node_modules"));
  await must(copy, "npm", "pack");
  rmSync(join(copy, "node_modules"));
  return join(
    copy,
    readdirSync(copy).find((name) => name.endsWith(".tgz")),
  );
}

/** Makes the copy a repository of what git does not ignore, and resolves to its URL. */
export async function commit(copy) {
  const settings = ["user.name=Lockstile", "user.email=", "commit.gpgsign=false"].flatMap((each) => [
    "-c",
    each,
  ]);
  await must(copy, "git", "init");
  await must(copy, "git", "add", ".");
  await must(copy, "git", ...settings, "commit", "--message", "Snapshot");
  return `git+${pathToFileURL(copy)}`;
}

/** Makes a user's project, with the other packages at the versions that the checkout has. */
export async function install(project, lockstile, packages) {
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), '{ "private": true, "type": "module" }');
  cpSync("test/package/project", project, { recursive: true });
  await must(project, "npm", "install", lockstile, ...packages.map(pinned));
}

export const pinned = (name) =>
  `${name}@${JSON.parse(readFileSync(`node_modules/${name}/package.json`, "utf8")).version}`;

/** Writes out the examples of docs/testing.md under a heading. The first line of each names its file. */
export function writeExamples(heading, folder) {
  const section = readFileSync("docs/testing.md", "utf8")
    .split(/^## /m)
    .find((text) => text.startsWith(`${heading}\n`));
  for (const [, name, code] of section.matchAll(/^```[jt]s\n\/\/ (\S+)\n(.*?)^```/gms)) {
    writeFileSync(join(folder, name), code);
  }
}
