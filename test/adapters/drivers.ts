import { Hono } from "hono";
import { locked } from "lockstile/decorator";
import * as edge from "lockstile/edge";
import * as hono from "lockstile/hono";
import * as lambda from "lockstile/lambda";
import { lock } from "lockstile/middy";
import { httpEvents, lambdaContext, middies, sqsRecord } from "./support.js";

// A driver puts one adapter behind a common shape: `make(options, (input, lease) => result)` gives
// `(input) => Promise<result>`. Where `http` is set, the result's `status` and `headers` become the answer's, and a
// refusal rejects with `{ answered: true, code, statusCode, retryAfter }`.
// A third argument of `make` names the function, queue, host or method. A call's second argument has the `path` and
// the `user` of an HTTP request, and is given the answer's `headers`.

const OPTION_FUNCTIONS = ["key", "read", "label", "when", "id", "caller", "fingerprint"];

/** Makes the option functions take the test's input. */
function reading(options, inputOf) {
  function wrap(name, option) {
    if (name === "once" && option && typeof option === "object") return reading(option, inputOf);
    if (typeof option !== "function" || !OPTION_FUNCTIONS.includes(name)) return option;
    return async (...args) => option(await inputOf(...args));
  }
  return Object.fromEntries(Object.entries(options).map(([name, option]) => [name, wrap(name, option)]));
}

/** An input that is a `RawJson` is sent as it is spelt. */
export class RawJson extends String {}
const toBody = (input) => (input instanceof RawJson ? String(input) : JSON.stringify(input));

const withUser = (input, user) => (user ? { ...input, user } : input);
const contextOf = (functionName = "shop") => ({ ...lambdaContext(), functionName });

function bodyOf(result) {
  const { headers, ...body } = Object(result);
  return headers ? body : result;
}

function fromAnswer(statusCode, retryAfter, body) {
  if (body?.code) throw { answered: true, ...body, statusCode, retryAfter };
  return body;
}

const answering = (options, respond) =>
  typeof options.onBusy === "function"
    ? { ...options, onBusy: async (error) => respond(await options.onBusy(error)) }
    : options;

function lambdaDrivers(name, wrap) {
  const inputOf = (event) => withUser(JSON.parse(event.body), event.headers.user);
  const respond = (result = null) => ({
    statusCode: result?.status ?? 200,
    headers: result?.headers,
    body: JSON.stringify(bodyOf(result)),
  });
  return [
    {
      name,
      make(options, work, place) {
        const handler = wrap(options, async (event, { lease }) => work(event, lease));
        return (input) => handler(input, contextOf(place));
      },
    },
    {
      name: `${name} over HTTP`,
      http: true,
      /** Only an event shows that it serves HTTP. */
      learnsOfHttpLate: true,
      make(options, work, place) {
        const handler = wrap(answering(reading(options, inputOf), respond), async (event, { lease }) =>
          respond(await work(inputOf(event), lease)),
        );
        return async (input, exchange = {}) => {
          const event = { ...httpEvents.v2(), rawPath: exchange.path ?? "/", body: toBody(input) };
          event.headers = { user: exchange.user, "x-amzn-trace-id": crypto.randomUUID() };
          event.requestContext.requestId = crypto.randomUUID();
          const { statusCode, headers, body } = await handler(event, contextOf(place));
          exchange.headers = new Headers(headers);
          return fromAnswer(statusCode, headers?.["Retry-After"], JSON.parse(body));
        };
      },
    },
  ];
}

const toResponse = (result = null) =>
  Response.json(bodyOf(result), { status: result?.status ?? 200, headers: result?.headers });
const inputOfRequest = async (request) => withUser(await request.json(), request.headers.get("user"));

/** The host is only a name: the request goes straight to `handle`. */
const sendingTo =
  (handle, host = "shop") =>
  async (input, exchange = {}) => {
    const headers = { user: exchange.user ?? "", "x-request-id": crypto.randomUUID() };
    const init = { method: "POST", headers, body: toBody(input) };
    const response = await handle(new Request(`http://${host}.test${exchange.path ?? "/"}`, init));
    exchange.headers = response.headers;
    return fromAnswer(
      response.status,
      response.headers.get("Retry-After") ?? undefined,
      await response.json(),
    );
  };

const decorate = (options, method, name = "sell") => locked(options)(method, { kind: "method", name });

const besidesMiddy = [
  ...lambdaDrivers("Lambda", lambda.withLock),
  {
    name: "SQS",
    hasOnBusy: false,
    hasResult: false,
    hasBody: true,
    make(options, work, queue = "orders") {
      const inputOf = (record) => JSON.parse(record.body);
      // With once a failure is thrown, and without it reported.
      const failures = new Map();
      const reporting = (!options.once || options.when) && {
        reportBatchItemFailures: true,
        onError: (error, record) => failures.set(record, error),
      };
      const handler = lambda.lockEachRecord(
        { ...reading(options, inputOf), ...reporting },
        async (record, lease, context) => {
          context.result = await work(inputOf(record), lease);
        },
      );
      return async (input) => {
        const context = lambdaContext();
        const record = {
          ...sqsRecord(crypto.randomUUID(), input),
          body: toBody(input),
          receiptHandle: crypto.randomUUID(),
          eventSourceARN: `arn:aws:sqs:eu-west-1:000000000000:${queue}`,
        };
        const { batchItemFailures } = await handler({ Records: [record] }, context).catch(({ errors }) =>
          Promise.reject(errors[0]),
        );
        if (batchItemFailures.length) throw failures.get(record);
        return context.result;
      };
    },
  },
  {
    name: "edge",
    http: true,
    make(options, work, host) {
      const lockOptions = answering(reading(options, inputOfRequest), toResponse);
      const handler = edge.withLock(lockOptions, async (request) => {
        const input = await inputOfRequest(request);
        return toResponse(await work(input, input.skip ? undefined : edge.leaseOf(request)));
      });
      return sendingTo(handler, host);
    },
  },
  {
    name: "Hono",
    http: true,
    make(options, work, host) {
      const inputOf = async (c) => withUser(await c.req.json(), c.req.header("user"));
      const app = new Hono()
        .use(hono.lock(answering(reading(options, inputOf), toResponse)))
        .post("*", async (c) => toResponse(await work(await inputOf(c), c.var.lease)))
        .onError((error, c) => {
          c.env.thrown = error;
          if (options.once) return c.json({ code: error.code }, error.statusCode ?? 500);
          // Not a 5xx, so that only `c.error` can tell the adapter about the throw.
          return c.body(null, 400);
        });
      return sendingTo(async (request) => {
        const env = {};
        const response = await app.fetch(request, env);
        if (env.thrown) throw env.thrown;
        return response;
      }, host);
    },
  },
  {
    name: "decorator",
    needsCaller: true,
    hasLease: false,
    make(options, work, name) {
      const method = decorate(options, async (input) => work(input), name);
      return (input) => method(input);
    },
  },
];

export const drivers = [
  ...middies.flatMap(({ version, middy }) =>
    lambdaDrivers(version, (options, handler) => middy().use(lock(options)).handler(handler)),
  ),
  ...besidesMiddy,
];

/** A method gets HTTP requests too, but its refusals are thrown. */
const onMethod = { http: true, answersRefusals: false, hasLease: false, learnsOfHttpLate: false };

export const onceDrivers = [
  ...middies.flatMap(({ version, middy }) =>
    lambdaDrivers(`withLock in ${version}`, (options, handler) =>
      middy().handler(lambda.withLock(options, handler)),
    ),
  ),
  ...besidesMiddy,
  { ...lambdaDrivers("a decorated Lambda handler", decorate)[1], ...onMethod },
  {
    name: "a decorated route",
    ...onMethod,
    make(options, work, host) {
      const route = async (request) => toResponse(await work(await inputOfRequest(request)));
      const method = decorate(
        reading(options, (request) => inputOfRequest(request.clone())),
        route,
      );
      return sendingTo(method, host);
    },
  },
];
