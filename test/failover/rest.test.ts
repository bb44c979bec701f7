// What Upstash's WAIT does without a replica is not documented, so whatever it does must be harmless.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";
import { expect, onTestFinished, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { useStore } from "../support/store.js";

const store = useStore();
let databases = 0;

/** A database whose WAIT is `wait(ms)`. An answer with a `status` refuses the whole request. */
async function startDatabase(wait) {
  const database = { waits: [], tokens: [], wait };
  async function run(command, headers) {
    if (command[0] === "WAIT") return database.wait(Number(command[2]));
    const { authorization, "upstash-encoding": encoding = "" } = headers;
    const request = { method: "POST", headers: { authorization, "upstash-encoding": encoding } };
    return (await fetch(store.url, { ...request, body: JSON.stringify(command) })).json();
  }
  const server = createServer(async (request, response) => {
    const body = JSON.parse(await text(request));
    const isPipeline = request.url.endsWith("/pipeline");
    const commands = isPipeline ? body : [body];
    if (commands.some(([name]) => name === "WAIT")) database.waits.push(isPipeline ? "in a call" : "aside");
    const token = `token-${database.tokens.push(request.headers["upstash-sync-token"])}`;
    const answers = [];
    for (const command of commands) answers.push(await run(command, request.headers));
    const whole = isPipeline ? answers.find(({ status }) => status) : answers[0];
    response.writeHead(whole?.error ? 400 : 200, { "upstash-sync-token": token });
    response.end(JSON.stringify(whole ?? answers));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/${databases++}`;
  database.connect = (settings = {}) => new Redis({ url, token: store.token, ...settings });
  return database;
}

const order = (locks) => locks.run("a", (lease) => lease.commit([["INCR", "sold"]], { release: true }));
const UNKNOWN = "ERR unknown command 'WAIT'";

test.each([
  ["is an error", () => ({ error: UNKNOWN })],
  ["fails its whole pipeline", () => ({ status: 400, error: UNKNOWN })],
  ["is 0 at once", () => ({ result: 0 })],
  ["is 0 after its timeout", (ms) => sleep(ms, { result: 0 })],
  ["is no number", () => ({ result: "OK" })],
])(
  "where WAIT %s, only a process's first request has one, though each call has its own client",
  async (_, wait) => {
    const database = await startDatabase(wait);
    const statuses = [];
    const onEvent = ({ type, status }) => type === "replicas" && statuses.push(status);
    for (let call = 0; call < 3; call++) await order(createLocks({ redis: database.connect(), onEvent }));
    expect([await store.redis.get("sold"), statuses]).toEqual(["3", ["none"]]);
    expect(database.waits.filter((where) => where === "in a call")).toHaveLength(1);
  },
);

test("a replica that was too slow for the first WAIT is found without holding up a call", async () => {
  const confirms = gate();
  const database = await startDatabase((ms) => (ms <= 100 ? sleep(ms + 5, { result: 0 }) : confirms));
  const statuses = [];
  const locks = createLocks({
    redis: database.connect(),
    onEvent: ({ status }) => status && statuses.push(status),
  });
  await order(locks);
  await expect.poll(() => database.waits).toEqual(["in a call", "aside"]);
  confirms.open({ result: 1 });
  await expect.poll(() => statuses).toEqual(["none", "confirming"]);
  await order(locks);
  expect(database.waits.slice(2)).toEqual(["in a call", "in a call"]);
});

test.each([{}, { responseEncoding: "base64" }, { automaticDeserialization: false }])(
  "a confirmed reply keeps the client's sync token going, with the settings %j",
  async (settings) => {
    const database = await startDatabase(() => ({ result: 1 }));
    const redis = database.connect(settings);
    await store.redis.set("x", "123");
    expect(await createLocks({ redis }).run("a", { read: ["x"] }, ({ values }) => values)).toEqual(["123"]);
    // One more request notes that there is a replica.
    expect(database.waits).toHaveLength(database.tokens.length - 1);
    expect([...database.tokens, redis.readYourWritesSyncToken].slice(1)).toEqual(
      database.tokens.map((_, at) => `token-${at + 1}`),
    );
  },
);

test("going on without a replica is logged where nobody listens", async () => {
  const logged = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  const database = await startDatabase(() => ({ result: 1 }));
  const locks = createLocks({ redis: database.connect(), wait: "40s" });
  await order(locks);
  database.wait = () => ({ result: 0 });
  await order(locks);
  expect([await store.redis.get("sold"), logged.mock.calls]).toEqual([
    "2",
    [[expect.stringMatching(/without a replica/)]],
  ]);
});

test("replicas: 0 sends no WAIT, and a replicas that cannot be had says why", async () => {
  const database = await startDatabase(() => ({ error: UNKNOWN }));
  await order(createLocks({ redis: database.connect(), replicas: 0 }));
  expect(database.waits).toEqual([]);
  const error = await failure(createLocks({ redis: database.connect(), replicas: 1 }).tryAcquire("a"));
  expect(error.reason).toMatch(/WAIT is refused: ERR unknown command/);
});

test("one replica is not enough where two are asked for", async () => {
  const database = await startDatabase(() => ({ result: 1 }));
  const error = await failure(createLocks({ redis: database.connect(), replicas: 2 }).tryAcquire("a"));
  expect(error.reason).toMatch(/1 of 2 replicas/);
});

test.each([{ replicas: -1 }, { replicas: 1.5 }, { replicas: "1" }, { allowEviction: "yes" }])(
  "%j is refused",
  (option) => {
    expect(() => createLocks({ redis: store.redis, ...option })).toThrow(`${Object.keys(option)} must be`);
  },
);
