import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { text } from "node:stream/consumers";
import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";
import { onTestFinished } from "vitest";
import { scripts as command } from "../../src/cli/lua.generated.js";
import { scripts as core } from "../../src/core/lua.generated.js";
import { withFaults } from "./tcp.js";

const scripts = [...Object.values(core), ...Object.values(command)];
const nameOfScript = (script) => scripts.find(({ sha, text }) => [sha, text].includes(script))?.name;

/** A script with a WAIT behind it, which a fault sees as the script alone. */
const isWithWait = (url, body) => url === "/pipeline" && JSON.parse(body)[1]?.[0] === "WAIT";

function nameOf(url, body) {
  if (url.startsWith("/subscribe")) return "subscribe";
  const [command, script] = isWithWait(url, body) ? JSON.parse(body)[0] : JSON.parse(body);
  return nameOfScript(script) ?? String(command).toLowerCase();
}

/**
 * An HTTP hop in front of the store for the current test, which records requests and can spoil them.
 * Requests are named after their script ("acquire", "renew", "commit", "release"), or "subscribe".
 *
 * A fault gets `{ pass, apply, reset, answer, response }`. `pass()` forwards as usual, `apply()` runs the request
 * and keeps the reply back, `reset()` cuts the connection, `answer(status, body)` replies in the store's place.
 * `openSilently()` confirms a subscription on which nothing will come.
 * A fault that does none of them hangs. Where the store's locks are over TCP, so are these, and there is no `response`.
 */
export async function startProxy(store, { locks: lockOptions = {} } = {}) {
  // Loaded up front, so that a count of requests or a one-time fault is not spent on NOSCRIPT.
  await Promise.all(scripts.map(({ text }) => store.redis.scriptLoad(text)));
  const requests = [];
  let faults = [];
  async function route(name, means) {
    requests.push(name);
    const fault = faults.find((each) => each.times > 0 && (each.name === name || each.name === "*"));
    if (!fault) return means.pass();
    fault.times--;
    await fault.spoil(means);
  }
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => "");
    if (!request.complete) return;
    const name = nameOf(request.url, body);
    const send = () =>
      forward(store.url + request.url, { method: "POST", headers: request.headers }).end(body);
    const reset = () => response.destroy();
    const pass = () => {
      const upstream = send().on("error", reset);
      upstream.on("response", (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)));
      if (name === "subscribe") response.on("close", () => upstream.destroy());
    };
    const hasWait = isWithWait(request.url, body);
    const apply = async () => {
      const reply = await text((await once(send(), "response"))[0]);
      return hasWait ? JSON.stringify(JSON.parse(reply)[0]) : reply;
    };
    const withWait = (json) => (hasWait && /^\{"result":.*\}$/s.test(json) ? `[${json},{"result":0}]` : json);
    const answer = (status, reply) =>
      response.writeHead(status).end(withWait(typeof reply === "string" ? reply : JSON.stringify(reply)));
    const openSilently = () => response.writeHead(200).write("data: subscribe,channel,1\n\n");
    // A look for a replica is no request of a call, and comes only where the machine was slow.
    if (name === "wait") return pass();
    await route(name, { pass, apply, reset, answer, openSilently, response });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
  });

  const url = `http://127.0.0.1:${server.address().port}`;
  const redis = new Redis({ url, token: store.token });
  // A process's first call finds out about replicas, with an event and a WAIT. This one leaves nothing in the store.
  faults.push({ name: "forget", times: 1, spoil: ({ answer }) => answer(200, { result: ["lost"] }) });
  await createLocks({ redis, onEvent() {} }).forget("first call");
  requests.length = 0;
  const overTcp = store.transport && withFaults(store.transport, { route, nameOfScript });
  return {
    url,
    requests,
    redis,
    locks: createLocks({ redis: overTcp ?? redis, ...lockOptions }),
    /** Spoils the next request of this name, or of any with "*". */
    once: (name, spoil) => faults.push({ name, spoil, times: 1 }),
    always: (name, spoil) => faults.push({ name, spoil, times: Infinity }),
    heal: () => {
      faults = [];
    },
  };
}
