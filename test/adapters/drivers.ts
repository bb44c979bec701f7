import { Hono } from "hono";
import { locked } from "lockstile/decorator";
import * as edge from "lockstile/edge";
import * as hono from "lockstile/hono";
import * as lambda from "lockstile/lambda";
import { lock } from "lockstile/middy";
import { httpEvents, lambdaContext, middies, sqsRecord } from "./support.js";

// A driver puts one adapter behind a common shape: `make(options, (input, lease) => result)` gives
// `(input) => Promise<result>`. Where `http` is set, the result's `status` becomes the answer's, and a refusal
// rejects with `{ answered: true, code, statusCode, retryAfter }`.

/** Makes the option functions take the test's input. */
function reading(options, inputOf) {
  const wrap = (name, option) =>
    typeof option === "function" && ["key", "read", "label", "when"].includes(name)
      ? async (...args) => option(await inputOf(...args))
      : option;
  return Object.fromEntries(Object.entries(options).map(([name, option]) => [name, wrap(name, option)]));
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
  const inputOf = (event) => JSON.parse(event.body);
  const respond = (result = null) => ({ statusCode: result?.status ?? 200, body: JSON.stringify(result) });
  return [
    {
      name,
      make(options, work) {
        const handler = wrap(options, async (event, { lease }) => work(event, lease));
        return (input) => handler(input, lambdaContext());
      },
    },
    {
      name: `${name} over HTTP`,
      http: true,
      make(options, work) {
        const handler = wrap(answering(reading(options, inputOf), respond), async (event, { lease }) =>
          respond(await work(inputOf(event), lease)),
        );
        return async (input) => {
          const event = { ...httpEvents.v2(), body: JSON.stringify(input) };
          const { statusCode, headers, body } = await handler(event, lambdaContext());
          return fromAnswer(statusCode, headers?.["Retry-After"], JSON.parse(body));
        };
      },
    },
  ];
}

const toResponse = (result = null) => Response.json(result, { status: result?.status ?? 200 });
const post = (input) => new Request("http://127.0.0.1/", { method: "POST", body: JSON.stringify(input) });
const fromResponse = async (response) =>
  fromAnswer(response.status, response.headers.get("Retry-After") ?? undefined, await response.json());

export const drivers = [
  ...middies.flatMap(({ version, middy }) =>
    lambdaDrivers(version, (options, handler) => middy().use(lock(options)).handler(handler)),
  ),
  ...lambdaDrivers("Lambda", lambda.withLock),
  {
    name: "SQS",
    hasOnBusy: false,
    make(options, work) {
      const inputOf = (record) => JSON.parse(record.body);
      const handler = lambda.lockEachRecord(reading(options, inputOf), async (record, lease, context) => {
        context.result = await work(inputOf(record), lease);
      });
      return async (input) => {
        const context = lambdaContext();
        await handler({ Records: [sqsRecord("m", input)] }, context).catch(({ errors }) =>
          Promise.reject(errors[0]),
        );
        return context.result;
      };
    },
  },
  {
    name: "edge",
    http: true,
    make(options, work) {
      const lockOptions = answering(
        reading(options, (request) => request.json()),
        toResponse,
      );
      const handler = edge.withLock(lockOptions, async (request) => {
        const input = await request.json();
        return toResponse(await work(input, input.skip ? undefined : edge.leaseOf(request)));
      });
      return async (input) => fromResponse(await handler(post(input)));
    },
  },
  {
    name: "Hono",
    http: true,
    make(options, work) {
      const lockOptions = answering(
        reading(options, (c) => c.req.json()),
        toResponse,
      );
      const app = new Hono()
        .use(hono.lock(lockOptions))
        .post("/", async (c) => toResponse(await work(await c.req.json(), c.var.lease)))
        // Not a 5xx, so that only `c.error` can tell the adapter about the throw.
        .onError((error, c) => {
          c.env.thrown = error;
          return c.body(null, 400);
        });
      return async (input) => {
        const env = {};
        const response = await app.fetch(post(input), env);
        if (env.thrown) throw env.thrown;
        return fromResponse(response);
      };
    },
  },
  {
    name: "decorator",
    hasLease: false,
    make: (options, work) => locked(options)(async (input) => work(input), { kind: "method" }),
  },
];
