// On each kind of hosted server, locks sell on the defaults, or fail at once and name the option to set.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { test } from "vitest";
import { startLocalUpstash } from "../../src/local/index.js";
import { envOf, lockstile } from "../cli/support.js";
import { failure } from "../support/promises.js";
import { freePort } from "../support/redis-server.js";
import { eventually, startNode, startPair } from "./servers.js";
import { ELASTICACHE_SERVERLESS, HOSTED_PROXY, NO_WAIT, speakAs, upstash } from "./servers-hosted.js";
import { loadScripts, scene, timesRun } from "./support.js";

const alone = (dialect) => async (keep) => {
  const node = await keep(startNode());
  await keep(speakAs(dialect, node.hop));
  return { url: node.url, primary: node };
};

const replicated = (dialect) => async (keep) => {
  const pair = await keep(startPair());
  await keep(speakAs(dialect, pair.address));
  return pair;
};

/** It shows itself as a cluster of one node. */
async function elastiCacheServerless(keep) {
  const cluster = { "cluster-enabled": "yes", "cluster-announce-ip": "127.0.0.1" };
  const node = await keep(startNode({ ...cluster, "cluster-port": await freePort() }));
  await node.admin.call("CLUSTER", "ADDSLOTSRANGE", 0, 16383);
  await eventually("it is up", async () => (await node.admin.cluster("INFO")).includes("cluster_state:ok"));
  await keep(speakAs(ELASTICACHE_SERVERLESS, node.hop));
  return { url: node.url, primary: node, shards: [] };
}

/** Upstash's REST API. Without a replica its WAIT runs out, which is the worst that it could do. */
const overRest = (hasReplica) => async (keep) => {
  const servers = hasReplica ? await keep(startPair()) : { primary: await keep(startNode()) };
  const local = await startLocalUpstash({ redisUrl: servers.primary.url });
  await keep({ stop: local.close });
  const [[, info]] = upstash().INFO([]);
  const server = createServer(async (request, response) => {
    if (request.url.startsWith("/subscribe")) return response.writeHead(400).end();
    const sent = JSON.parse(await text(request));
    const { authorization, "upstash-encoding": encoding = "" } = request.headers;
    const headers = { authorization, "upstash-encoding": encoding };
    const body = JSON.stringify(sent[0] === "INFO" ? ["ECHO", info] : sent);
    const reply = await fetch(local.url + request.url, { method: "POST", headers, body }).catch(() => {});
    const wait = [sent, ...sent].find((command) => command[0] === "WAIT");
    if (wait && !hasReplica) await sleep(Number(wait[2]));
    response.writeHead(reply?.status ?? 502).end(await reply?.text().catch(() => ""));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  await keep({ stop: () => server.close().closeAllConnections() });
  return { ...servers, rest: { url: `http://127.0.0.1:${server.address().port}`, token: local.token } };
};

const CONFIRMS = /^ok replicas A replica confirms/m;
const DOES_NOT_SAY = /^warning replicas No replica confirms/m;
const IS_REFUSED = /^warning replicas WAIT is refused/m;

/** What the server is, its client, how to start it, what doctor says, and the option without which nothing sells. */
const STAND_INS = [
  ["Upstash's free plan over REST", "REST", overRest(false), DOES_NOT_SAY],
  ["Upstash with a replica over REST", "REST", overRest(true), CONFIRMS],
  ["Upstash's free plan over TCP", "ioredis", alone(upstash()), DOES_NOT_SAY],
  ["Upstash with a replica over TCP", "node-redis", replicated(upstash()), CONFIRMS],
  ["Upstash that evicts and is half full", "ioredis", alone(upstash(0.5)), /^warning eviction .* 50% full/m],
  [
    "Upstash that evicts and is 99.8% full",
    "ioredis",
    alone(upstash(0.998)),
    /^failed eviction .* 99% full/m,
    { allowEviction: true },
  ],
  [
    "ElastiCache Serverless with ioredis",
    "ioredis",
    elastiCacheServerless,
    /^warning replicas .*WAIT is refused/m,
  ],
  [
    "ElastiCache Serverless with node-redis",
    "node-redis",
    elastiCacheServerless,
    /^warning replicas .*WAIT is refused/m,
  ],
  [
    "a proxy whose listed replica never confirms",
    "ioredis",
    alone(HOSTED_PROXY),
    /^warning replicas A replica is listed/m,
  ],
  ["a proxy whose listed replica confirms", "ioredis", replicated(HOSTED_PROXY), CONFIRMS],
  ["a plan without WAIT or a replica", "node-redis", alone(NO_WAIT), IS_REFUSED],
  [
    "a plan without WAIT that has a replica",
    "ioredis",
    replicated(NO_WAIT),
    /^failed replicas WAIT is refused/m,
    { replicas: 0 },
  ],
];

const sellOne = (locks) =>
  locks.run("tea", { read: ["stock:{tea}"] }, async (lease) => {
    const left = Number(lease.value("stock:{tea}"));
    if (left > 0) await lease.commit([["SET", "stock:{tea}", left - 1]], { release: true });
    return left > 0;
  });

test.concurrent.for(STAND_INS)(
  "%s",
  { timeout: 180_000 },
  async ([, way, start, diagnosis, option], context) => {
    const { keep, inColdProcess } = scene(context);
    const { expect } = context;
    const servers = await start(keep);
    const { admin } = servers.primary;
    await Promise.all([loadScripts(servers.primary), admin.set("stock:{tea}", 2)]);

    if (option) {
      // It would wait for ever if it took the failure for a passing one.
      const error = await failure(inColdProcess(way, servers, sellOne, { wait: Infinity }));
      const named = Object.entries(option)[0].join(": ");
      expect([error.code, error.reason]).toEqual([
        "LOCK_UNAVAILABLE",
        expect.stringContaining(`pass ${named}`),
      ]);
      expect(await timesRun(servers.primary, "evalsha")).toBeLessThan(5);
    }
    const sold = [];
    for (let buyer = 0; buyer < 3; buyer++) sold.push(await inColdProcess(way, servers, sellOne, option));
    expect([sold, await admin.get("stock:{tea}")]).toEqual([[true, true, false], "0"]);

    const env = way === "REST" ? envOf(servers.rest) : { REDIS_URL: servers.url };
    const { code, stdout } = await lockstile(["doctor"], { env });
    expect(stdout.replace(/ +/g, " ")).toMatch(diagnosis);
    expect(stdout).toMatch(/compiler +Its Lua gets right/);
    expect(code, stdout).toBe(option ? 1 : 0);
    if (option) expect(stdout).toContain(`pass ${Object.entries(option)[0].join(": ")}`);
    expect(await admin.keys("*doctor*")).toEqual([]);
  },
);
