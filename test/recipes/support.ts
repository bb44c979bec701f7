import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished, vi } from "vitest";

/** The first code block in this language after a heading of a page in docs/. */
export function codeUnder(page, heading, language = "ts") {
  const sections = readFileSync(`docs/${page}.md`, "utf8").split(/^#+ /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  const code = section?.match(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "ms"))?.[1];
  if (!code) throw new Error(`docs/${page}.md has no ${language} under "${heading}"`);
  return code;
}

let copies = 0;

/** One process may define a batch or a transaction only once, and each test imports a copy of its own. */
const renameBatches = (code) =>
  code.replaceAll(/(?<=locks\.(?:transaction|batch)\(\s*\{\s*name: "[^"]+)"/g, () => ` ${++copies}"`);

/** Imports the code as a module. What it only declares comes from `declared`, for the current test. */
export function load(code, declared) {
  for (const [name, value] of Object.entries(declared)) vi.stubGlobal(name, value);
  mkdirSync(".tmp", { recursive: true });
  const folder = mkdtempSync(resolve(".tmp/recipe-"));
  onTestFinished(() => {
    vi.unstubAllGlobals();
    rmSync(folder, { recursive: true });
  });
  writeFileSync(join(folder, "recipe.ts"), renameBatches(code));
  return import(join(folder, "recipe.ts"));
}

export const recipe = (heading, declared) => load(codeUnder("recipes", heading), declared);

export const exampleText = (file) => readFileSync(`examples/${file}`, "utf8");

export const example = (name, declared = {}) => load(exampleText(`${name}.ts`), declared);

export function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

/** Starts the HTTP server on loopback for the current test, and resolves to its URL. */
export async function listen(server) {
  await new Promise((ready) => server.listen(0, "127.0.0.1", ready));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** Sends every AWS client that is made from here on to this server. */
export async function serveAsAws(server) {
  setEnv({
    AWS_ENDPOINT_URL: await listen(server),
    AWS_IGNORE_CONFIGURED_ENDPOINT_URLS: "false",
    AWS_PROFILE: undefined,
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: "dummy",
    AWS_SECRET_ACCESS_KEY: "dummy",
  });
}

/** A provider that acts once for each idempotency key, and repeats its answer. */
export function idempotent(act) {
  const answers = new Map();
  return vi.fn(async (input, { idempotencyKey }) => {
    if (!idempotencyKey || !answers.has(idempotencyKey)) answers.set(idempotencyKey, await act(input));
    return answers.get(idempotencyKey);
  });
}

/** Makes a call whose commit lands, and whose first reply is cut. The customer never sees its outcome. */
export async function loseReply(proxy, call) {
  const lost = vi.fn(async ({ apply, reset }) => {
    await apply();
    reset();
  });
  proxy.once("commit", lost);
  await call();
  expect(lost).toHaveBeenCalledOnce();
}

/** An example that keeps holds, with a function that lets minutes pass for its clock and for its keys. */
export async function exampleWithClock(name, { redis, keys }, declared) {
  let ahead = 0;
  const code = exampleText(`${name}.ts`).replaceAll("Date.now()", "movedClock()");
  const module = await load(code, { ...declared, movedClock: () => Date.now() + ahead });
  async function passMinutes(minutes) {
    ahead += minutes * 60_000;
    for (const key of (await Promise.all(keys.map((pattern) => redis.keys(pattern)))).flat()) {
      const left = await redis.pttl(key);
      if (left >= 0) await redis.pexpire(key, left - minutes * 60_000);
    }
  }
  return { ...module, passMinutes };
}
