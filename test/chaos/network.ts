import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { stockKey } from "../../functions/shop/records.js";
import { scripts } from "../../src/core/lua.generated.js";
import { LEASE } from "./shops.js";

const SPOILERS = {
  "lost request": ({ reset }) => reset(),
  "lost reply": ({ apply, reset }) => apply().then(reset),
  "5xx, not applied": ({ fail }) => fail(503),
  "5xx, applied": ({ apply, fail }) => apply().then(() => fail(502)),
  "late request": ({ pass }) => sleep(1.5 * LEASE).then(pass),
};
export const NETWORK_FAULTS = Object.keys(SPOILERS);

// Dealt from a deck rather than rolled, so that every kind comes up in every 250 requests.
const COMMON_FAULTS = NETWORK_FAULTS.filter((name) => name !== "late request");
const DECK = Object.assign(Array(250).fill(undefined), [...NETWORK_FAULTS, ...COMMON_FAULTS]);

// Every shop writes its sales as one MSET, bare or inside a commit.
const isSale = (body) =>
  (body.startsWith('["MSET"') || body.includes(scripts.commit.sha)) && body.includes(stockKey(""));

/** What can be done with one request. */
function controlsOf(target, request, body, response) {
  const reset = () => response.destroy();
  const send = () => forward(target, { method: request.method, headers: request.headers }).end(body);
  return {
    reset,
    fail: (status) => response.writeHead(status).end("The gateway failed"),
    apply: () =>
      once(send(), "response").then(
        ([reply]) => reply.destroy(),
        () => {},
      ),
    pass() {
      const upstream = send().on("error", reset);
      upstream.on("response", (reply) => {
        if (response.destroyed) return reply.destroy();
        response.on("close", () => reply.destroy());
        reply.on("error", reset).pipe(response.writeHead(reply.statusCode, reply.headers));
      });
    },
  };
}

/** The hop between the sellers and the database. Seller number `n` reaches it at `urlFor(n)`. */
export async function startNetwork(databaseUrl, random, onFault) {
  const traps = new Set();
  let cards = [];
  let stormy = false;

  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const body = await text(request).catch(() => "");
    if (!request.complete) return;
    const [, sender, path] = /^\/(\d+)(.*)/.exec(request.url);
    const controls = controlsOf(databaseUrl + path, request, body, response);
    if (isSale(body) && [...traps].some((trap) => trap(Number(sender), body, controls))) return;

    if (stormy && !cards.length) cards = random.shuffle(DECK);
    const fault = stormy && cards.pop();
    if (!fault) return controls.pass();
    onFault(fault);
    await SPOILERS[fault](controls);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    urlFor: (sender) => `http://127.0.0.1:${server.address().port}/${sender}`,
    setStormy(value) {
      stormy = value;
    },
    /** Holds back the next sale for whose sender and body `pick` returns a seller. */
    catchSale: (pick) =>
      new Promise((resolve) => {
        traps.add(function trap(sender, body, { pass }) {
          const seller = pick(sender, body);
          if (seller) resolve({ seller, deliver: pass });
          return seller && traps.delete(trap);
        });
      }),
    close: () => server.close().closeAllConnections(),
  };
}
