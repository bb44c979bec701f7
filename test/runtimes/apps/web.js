// The same routes behind each adapter and behind none: /edge/<route>, /hono/<route> and /unlocked/<route>.
import { Hono } from "hono";
import { streamText } from "hono/streaming";
import { leaseOf, withLock } from "lockstile/edge";
import { lock } from "lockstile/hono";
import { countUp, finishing, locks, note } from "./store.js";

const bytes = (text) => new TextEncoder().encode(text);

const ANSWERS = {
  text: () => new Response("hi"),
  json: () => Response.json({ hi: true }),
  bytes: () => new Response(bytes("hi")),
  binary: () => new Response(new Uint8Array([0x80, 0xff])),
  large: () => new Response(new Uint8Array(20_000_000)),
  blob: () => new Response(new Blob(["<p>hi"], { type: "text/html" })),
  form: () => new Response(new URLSearchParams({ hi: "there" })),
  empty: () => new Response(null, { status: 204 }),
  cookies: () => {
    const headers = ["a=1", "b=2"].map((cookie) => ["Set-Cookie", cookie]);
    return new Response("hi", { status: 201, headers });
  },
};

function slowBody(lease) {
  lease.signal.addEventListener("abort", () => note("aborted"));
  return new ReadableStream({
    start: (controller) => controller.enqueue(bytes("first,")),
    async pull(controller) {
      await finishing();
      controller.enqueue(bytes("last"));
      controller.close();
    },
  });
}

async function slowWork(request) {
  request.signal.addEventListener("abort", () => note("client left"));
  await note("working");
  await finishing();
}

const answer = (request) => ANSWERS[new URL(request.url).searchParams.get("kind")]();

/** Each route's lock options and handler. */
const ROUTES = {
  count: [{}, async () => Response.json(await countUp())],
  hasty: [{ wait: 0 }, () => new Response()],
  work: [
    {},
    async (request, lease) => {
      await slowWork(request);
      await lease.commit([["SET", "done", "yes"]]);
      return new Response();
    },
  ],
  stream: [{}, (_, lease) => new Response(slowBody(lease))],
  "brief-stream": [{ ttl: "3s" }, (_, lease) => new Response(slowBody(lease))],
  flood: [
    { ttl: "3s" },
    () =>
      new Response(new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(50_000)) })),
  ],
  "late-stream": [
    { ttl: "3s" },
    async (request) => {
      await slowWork(request);
      // It never ends, so only the client's leaving can release the lock.
      return new Response(new ReadableStream());
    },
  ],
  answer: [{}, answer],
  "answer-once": [{ once: { id: "k", caller: false } }, (request) => note("ran").then(() => answer(request))],
};

/** `platform` holds the options that a platform needs on every lock. */
export function createApp(platform = {}) {
  const common = { ...platform, locks, key: "k" };
  const hono = new Hono();
  const handlers = {
    "/unlocked/answer": answer,
    "/unlocked/collect": () => {
      gc();
      return new Response();
    },
  };
  for (const [route, [options, handle]] of Object.entries(ROUTES)) {
    handlers[`/edge/${route}`] = withLock({ ...common, ...options }, (request) =>
      handle(request, leaseOf(request)),
    );
    hono.post(`/hono/${route}`, lock({ ...common, ...options }), (c) => handle(c.req.raw, c.var.lease));
  }

  hono.post("/hono/text", lock(common), (c) =>
    streamText(c, async (stream) => {
      await stream.write("order ");
      await stream.write(`${await countUp()}`);
    }),
  );

  // The key comes from the body, which the handler then reads again.
  handlers["/edge/echo"] = withLock(
    { ...common, key: async (request) => (await request.json()).sku },
    async (request) => Response.json(await request.json()),
  );
  hono.post("/hono/echo", lock({ ...common, key: async (c) => (await c.req.json()).sku }), async (c) =>
    c.json(await c.req.json()),
  );

  return (request) => (handlers[new URL(request.url).pathname] ?? hono.fetch)(request);
}
