// What a real retry looks like on each platform, and what tells it from another request.
import { createServer } from "node:http";
import express from "express";
import { Hono } from "hono";
import { validator } from "hono/validator";
import { locked } from "lockstile/decorator";
import * as edge from "lockstile/edge";
import { lock } from "lockstile/hono";
import { lockEachRecord, withLock } from "lockstile/lambda";
import { describe, expect, test, vi } from "vitest";
import { listen } from "../recipes/support.js";
import { useStore } from "../support/store.js";
import { httpEvents, lambdaContext, sqsRecord, useErrorLog } from "./support.js";

const store = useStore();
const logged = useErrorLog();
const options = (once) => ({ locks: store.locks, key: "k", once: { id: "k", caller: false, ...once } });
const fresh = () => crypto.randomUUID();

/** Sends the first request twice and then the other. `start` puts the work behind an adapter. */
async function expectToldApart(start, first, other) {
  const work = vi.fn();
  const send = await start(work);
  const statuses = [];
  for (const input of [first, first, other]) {
    const answer = await send(input).catch((error) => error.errors?.[0] ?? error);
    statuses.push(answer?.statusCode ?? answer?.status ?? (answer instanceof Error ? answer : 200));
  }
  expect([statuses, work.mock.calls.length]).toEqual([[200, 200, 422], 1]);
}

/** Each call draws a new boundary. */
function upload(text) {
  const body = new FormData();
  body.set("title", "invoice");
  body.set("file", new Blob([Uint8Array.of(0xff), text]), "invoice.pdf");
  return new Request("http://127.0.0.1/", { method: "POST", body });
}

describe("Lambda's events", () => {
  const bus = (detail) => ({ id: fresh(), time: fresh(), source: "shop", "detail-type": "Order", detail });
  const topic = (message) => ({
    Type: "Notification",
    TopicArn: "arn:aws:sns:eu-west-1:000000000000:orders",
    MessageId: fresh(),
    Timestamp: fresh(),
    Signature: fresh(),
    Message: JSON.stringify(message),
  });
  const queue = (body) => ({
    Records: [
      { ...sqsRecord(fresh(), body), receiptHandle: fresh(), attributes: { SentTimestamp: fresh() } },
    ],
  });
  /** Puts digits that JSON.stringify cannot write in the place of the string "N". */
  const withNumber = ({ Records: [record] }, digits) => ({
    Records: [{ ...record, body: record.body.replace(/\\*"N\\*"/, digits) }],
  });
  const queued = [
    ["a message", (order) => queue({ order })],
    ["a topic's message", (order) => queue(topic({ order }))],
    ["a topic's message with a long number", (order) => queue(topic({ order: `${order}`.repeat(20) }))],
    ["a bus's event", (order) => queue(bus({ order }))],
    ["a bus's event with 0.1 + 0.2", (order) => queue(bus({ order, total: 0.1 + 0.2 }))],
    [
      "a bus's event with a run of digits in a string",
      (order) => queue(bus({ order: `${order}`.repeat(19) })),
    ],
    [
      "a bus's event with a 19-digit id",
      (last) => withNumber(queue(bus({ order: "N" })), `123456789012345678${last}`),
    ],
    [
      "a bus's event with a 19-digit id, through a topic",
      (last) => withNumber(queue(topic(bus({ order: "N" }))), `123456789012345678${last}`),
    ],
    ["a bus's event through a topic", (order) => queue(topic(bus({ order })))],
  ];
  const invoking = (eventOf) => (work) => {
    const handler = withLock(options(), work);
    return async (input) => handler(await eventOf(input), lambdaContext());
  };

  test.each(queued)("lockEachRecord knows %s that is sent again", (_, eventOf) => {
    const start = (work) => (order) => lockEachRecord(options(), work)(eventOf(order), lambdaContext());
    return expectToldApart(start, 1, 2);
  });

  const request = (event, fields) => ({
    ...event,
    ...fields,
    headers: { "X-Amzn-Trace-Id": fresh(), ...fields.headers },
  });
  test.each([
    ...queued,
    ["SNS's event", (order) => ({ Records: [{ EventSource: "aws:sns", Sns: topic({ order }) }] })],
    ["EventBridge's event", (order) => bus({ order })],
    ["a tick", (time) => ({ ...bus({}), "detail-type": "Scheduled Event", time })],
    [
      "a REST API's query",
      (order) => request(httpEvents.v1(), { multiValueQueryStringParameters: { order: [order, 0] } }),
    ],
    ["an HTTP API's query", (order) => request(httpEvents.v2(), { queryStringParameters: { order } })],
    ["a load balancer's path", (order) => request(httpEvents.alb(), { path: `/orders/${order}` })],
    ["a method", (order) => request(httpEvents.v2(order === 1 ? "PUT" : "DELETE"), {})],
    ["a stage", (stage) => request(httpEvents.v1(), { requestContext: { stage, requestId: fresh() } })],
    ["a domain", (domainName) => request(httpEvents.v1(), { requestContext: { domainName } })],
    ["a load balancer's host", (host) => request(httpEvents.alb(), { headers: { host: `${host}.test` } })],
    [
      "a load balancer's host among lists of headers",
      (host) => ({ ...httpEvents.alb(), headers: undefined, multiValueHeaders: { host: [`${host}.test`] } }),
    ],
    [
      "a host in front of a load balancer",
      (host) => request(httpEvents.alb(), { headers: { host: fresh(), "X-Forwarded-Host": `${host}.test` } }),
    ],
    [
      "a number that JSON would round",
      (last) => request(httpEvents.v2(), { body: `[9007199254740992000${last}]` }),
    ],
    [
      "bytes",
      (last) =>
        request(httpEvents.v2(), { isBase64Encoded: true, body: btoa(String.fromCharCode(250 + last)) }),
    ],
    [
      "an upload",
      async (text) => {
        const form = upload(`${text}`);
        const body = Buffer.from(await form.arrayBuffer()).toString("base64");
        const headers = { "Content-Type": form.headers.get("content-type") };
        return request(httpEvents.v1(), { isBase64Encoded: true, body, headers });
      },
    ],
  ])("withLock knows %s when it comes again", (_, eventOf) => expectToldApart(invoking(eventOf), 1, 2));

  test("behind a load balancer, another host is told to take a name, and one name shares the answer", async () => {
    const work = vi.fn(() => ({ statusCode: 201 }));
    const send = (once, host) =>
      withLock(options(once), work)({ ...httpEvents.alb(), headers: { host } }, lambdaContext());
    const answers = [];
    for (const once of [{}, { name: "pay" }])
      for (const host of ["a.test", "A.test", "b.test"]) answers.push((await send(once, host)).statusCode);
    expect([answers, work.mock.calls.length]).toEqual([[201, 201, 422, 201, 201, 201], 2]);
    expect(logged).toEqual([expect.stringMatching(/or host: give each operation a `name`/)]);
  });

  test.each([
    ["AppSync's resolver", { info: { parentTypeName: "Mutation", fieldName: "pay" }, arguments: {} }],
    ["a WebSocket's message", { requestContext: { connectionId: "1", eventType: "MESSAGE" } }],
    ["a request through VPC Lattice", { method: "POST", requestContext: { serviceNetworkArn: "arn" } }],
  ])("%s needs a caller, and then two users with one id each get their own answer", async (_, event) => {
    const send = (caller, user) =>
      withLock(options({ caller, fingerprint: () => "10 €" }), () => user)(
        { ...event, user },
        lambdaContext(),
      );
    await expect(send(undefined, "ann")).rejects.toThrow(/Write once: .*caller/);
    const userOf = ({ user }) => user;
    expect([await send(userOf, "ann"), await send(userOf, "bob")]).toEqual(["ann", "bob"]);
  });

  test("a new version of a function is the same function, and another alias is another stage", () => {
    let version = 0;
    const start = (work) => (alias) => {
      const invokedFunctionArn = `arn:aws:lambda:eu-west-1:000000000000:function:shop:${alias ?? ++version}`;
      return withLock(options(), work)({}, { ...lambdaContext(), invokedFunctionArn });
    };
    return expectToldApart(start, undefined, "dev");
  });
});

describe("web requests", () => {
  const post = (body, url = "http://127.0.0.1/", headers = {}) =>
    new Request(url, { method: "POST", body, headers: { "content-type": "application/json", ...headers } });
  const json = (order) => post(JSON.stringify({ order }));
  const honoWith = (before, read) => (work) =>
    new Hono().post("/", ...before, lock(options()), async (c) => c.json(work(await read(c)) ?? null)).fetch;
  const sending = (start, requestOf) => (work) => {
    const handler = start(work);
    return async (input) => handler(requestOf(input));
  };
  const onEdge = (work) =>
    edge.withLock(options(), async (request) => Response.json(work(await request.text()) ?? null));
  const reads = (read) => (c, next) => read(c).then(next);
  const asIs = (value) => value;
  let turn = 0;

  test.each([
    ["an upload", onEdge, upload],
    [
      "a query in any order",
      onEdge,
      (a) => post("", `http://127.0.0.1/?${turn++ % 2 ? `a=${a}&b=0` : `b=0&a=${a}`}`),
    ],
    [
      "a host behind a proxy",
      onEdge,
      (host) => post("", `http://instance-${turn++}.test/`, { "x-forwarded-host": host }),
    ],
    ["an upload that Hono's handler parses", honoWith([], (c) => c.req.parseBody()), upload],
    ["a body that Hono's handler reads raw", honoWith([], (c) => c.req.raw.json()), json],
    ["JSON behind Hono's validator", honoWith([validator("json", asIs)], (c) => c.req.json()), json],
    [
      "an upload behind Hono's validator",
      honoWith([validator("form", asIs)], (c) => c.req.parseBody()),
      upload,
    ],
    [
      "an upload that a middleware has read",
      honoWith([reads((c) => c.req.formData())], (c) => c.req.formData()),
      upload,
    ],
  ])("%s is known when it comes again", (_, start, requestOf) =>
    expectToldApart(sending(start, requestOf), "1", "2"),
  );

  test.each([
    [
      "the edge",
      async (request, once, work) => request.text().then(() => edge.withLock(options(once), work)(request)),
    ],
    [
      "Hono",
      async (request, once, work) =>
        new Hono()
          .post(
            "/",
            reads((c) => c.req.raw.text()),
            lock(options(once)),
            work,
          )
          .onError((error) => Promise.reject(error))
          .fetch(request),
    ],
  ])("on %s, a body that is gone is an error that names fingerprint", async (_, send) => {
    const work = vi.fn(() => new Response("paid"));
    await expect(send(json(1), {}, work)).rejects.toThrow(/already been read.*fingerprint/);
    expect(work).not.toHaveBeenCalled();
    expect(await (await send(json(1), { fingerprint: false }, work)).text()).toBe("paid");
  });
});

describe("a method's arguments", () => {
  const decorate = (work) =>
    locked(options())(async (...args) => work(...args), { kind: "method", name: "sell" });
  const context = () => ({ ...lambdaContext(), awsRequestId: fresh(), done() {} });
  let turn = 0;

  test.each([
    ["Lambda's context and callback", (order) => [{ order }, context(), () => {}]],
    ["Middy's signal", (order) => [{ order }, context(), { signal: new AbortController().signal }]],
    ["an argument after the context", (order) => [context(), order]],
    ["the name of the context's function", (functionName) => [{}, { ...context(), functionName }]],
    [
      "a signal, and an argument that is left out",
      (order) => [order, AbortSignal.abort(), ...(turn++ % 2 ? [undefined] : [])],
    ],
    ["a Worker's request and context", (text) => [upload(text), { REGION: "eu" }, { waitUntil() {} }]],
    ["a load balancer's host", (host) => [{ ...httpEvents.alb(), headers: { host } }, context()]],
    ["a date and bytes", (last) => [new Date(0), Buffer.from(last)]],
  ])("a repeat is known with %s", (_, argsOf) =>
    expectToldApart((work) => (input) => decorate(work)(...argsOf(input)), "1", "2"),
  );

  test("a repeat is known with Hono's context", () => {
    function start(work) {
      const sell = decorate((c) => c.json(work() ?? null));
      const app = new Hono()
        .post("/", (c) => sell(c))
        .onError((error, c) => c.body(null, error.statusCode ?? 500));
      return async (text) => app.fetch(upload(text));
    }
    return expectToldApart(start, "1", "2");
  });

  async function inExpress(work, parsers) {
    const sell = decorate(() => work());
    const app = express().post("/", ...parsers, async (request, response) => {
      await sell(request).then(
        () => response.end(),
        (error) => response.status(error.statusCode ?? 500).end(error.message),
      );
    });
    const url = await listen(createServer(app));
    const headers = () => ({ "content-type": "application/json", "x-request-id": fresh() });
    return (order) => fetch(url, { method: "POST", headers: headers(), body: JSON.stringify({ order }) });
  }

  test("a repeat is known with Express's request", () =>
    expectToldApart((work) => inExpress(work, [express.json()]), 1, 2));

  test("Express's request with a body that nothing has parsed is an error that names fingerprint", async () => {
    const work = vi.fn();
    const response = await (await inExpress(work, []))(1);
    expect([response.status, await response.text(), work.mock.calls]).toEqual([
      500,
      expect.stringContaining("fingerprint"),
      [],
    ]);
  });

  test("an argument that cannot be compared is an error, and the method does not run", async () => {
    const work = vi.fn();
    await expect(decorate(work)(1, () => {})).rejects.toThrow(
      "The fingerprint cannot be compared: it holds a function",
    );
    expect(work).not.toHaveBeenCalled();
  });

  test("two classes that inherit one method do not get each other's result", () => {
    const start = (work) => {
      class Consumer {}
      Consumer.prototype.handle = decorate(work);
      const classes = { charge: class Charge extends Consumer {}, ship: class Ship extends Consumer {} };
      return (name) => new classes[name]().handle("order 1");
    };
    return expectToldApart(start, "charge", "ship");
  });
});
