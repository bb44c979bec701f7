// The answers that one release's adapters store under `once`, replayed by the other's after the upgrade steps.
import { Hono } from "hono";
import { describe, expect, test, vi } from "vitest";
import { httpEvents, sqsRecord, useErrorLog } from "../adapters/support.js";
import { lambdaContext } from "../support/lambda-context.js";
import { useStore } from "../support/store.js";
import { BOTH_WAYS, useReleases } from "./releases.js";

const store = useStore();
const releases = useReleases(store);
useErrorLog();

const post = (body) => new Request("http://127.0.0.1/orders", { method: "POST", body });
const respond = (work) => () => new Response(String(work()));
const overLambda = (event) => ({
  before: { caller: false },
  send: ({ lambda }, options, work, body) =>
    lambda
      .withLock(options, () => ({ statusCode: 200, body: String(work()) }))(
        { ...event, body },
        lambdaContext(),
      )
      .then(({ statusCode }) => statusCode),
});
const statusOf = (call) =>
  call.then(
    () => 200,
    (error) => (error.errors?.[0] ?? error).statusCode ?? Promise.reject(error),
  );

/** `before` is the shortest `once` that the old code took. `send` resolves to 200, or to the status of a refusal. */
const ADAPTERS = {
  "API Gateway": overLambda(httpEvents.v2()),
  "a load balancer": overLambda({ ...httpEvents.alb(), headers: { host: "shop.test" } }),
  edge: {
    before: { caller: false },
    send: async ({ edge }, options, work, body) =>
      (await edge.withLock(options, respond(work))(post(body))).status,
  },
  Hono: {
    before: { caller: false },
    send: async ({ hono }, options, work, body) =>
      (await new Hono().post("/orders", hono.lock(options), respond(work)).fetch(post(body))).status,
  },
  "a direct invocation": {
    before: true,
    send: ({ lambda }, options, work, body) =>
      statusOf(lambda.withLock(options, work)({ body }, lambdaContext())),
  },
  SQS: {
    before: true,
    send: ({ lambda }, options, work, body) =>
      statusOf(
        lambda.lockEachRecord(options, work)(
          { Records: [{ ...sqsRecord(crypto.randomUUID()), body }] },
          lambdaContext(),
        ),
      ),
  },
  "a method": {
    before: true,
    send: ({ decorator }, options, work, body) =>
      statusOf(decorator.locked(options)(async () => work(), { kind: "method", name: "pay" })(body)),
  },
};

const BODIES = {
  text: (n) => `tea ${n}`,
  JSON: (n) => `{"order":${n}}`,
  "a 19-digit id": (n) => `{"order":123456789012345678${n}}`,
  "0.1 + 0.2": (n) => `{"order":${n},"total":0.30000000000000004}`,
  "digits in a string": (n) => `{"order":"123456789012345678${n}"}`,
  "a number past the largest": (n) => `{"order":${n},"total":1e400}`,
  "a topic's message with a 19-digit id": (n) =>
    JSON.stringify({ Type: "Notification", TopicArn: "arn", Message: `{"order":123456789012345678${n}}` }),
};

describe.each(Object.entries(ADAPTERS))("%s", (_, { before, send }) => {
  function sendTo(name, work, body) {
    const once = name === "old" ? before : { id: () => "order", caller: false };
    return send(releases[name], { locks: releases[name].locks, key: () => "order", once }, work, body);
  }

  describe.each(BOTH_WAYS)("a request to the %s code, repeated to the %s", (first, second) => {
    test.each(Object.entries(BODIES))("with %s is replayed, and another is refused", async (_, bodyOf) => {
      const work = vi.fn(() => "paid");
      const statuses = [
        await sendTo(first, work, bodyOf(1)),
        await sendTo(second, work, bodyOf(1)),
        await sendTo(second, work, bodyOf(2)),
      ];
      expect([statuses, work.mock.calls.length]).toEqual([[200, 200, 422], 1]);
    });

    test("runs after a try that threw, and then no more", async () => {
      const work = vi.fn(() => "paid").mockImplementationOnce(() => JSON.parse("{"));
      const body = BODIES["a 19-digit id"](1);
      await sendTo(first, work, body).catch(() => {});
      const statuses = [await sendTo(second, work, body), await sendTo(first, work, body)];
      expect([statuses, work.mock.calls.length]).toEqual([[200, 200], 2]);
    });
  });
});

test.each(BOTH_WAYS)("the %s code's answer reaches the client of the %s whole", async (...names) => {
  const work = vi.fn(() => ({ statusCode: 201, headers: { Location: "/1" }, body: "ch_1" }));
  const answers = [];
  for (const { lambda, locks } of names.map((name) => releases[name])) {
    const handler = lambda.withLock({ locks, key: "k", once: { id: "order", caller: "ann" } }, work);
    answers.push(await handler({ ...httpEvents.alb(), headers: { host: "shop.test" } }, lambdaContext()));
  }
  expect(answers[1]).toEqual({ ...answers[0], headers: { Location: "/1", "Idempotent-Replayed": "true" } });
  expect(work).toHaveBeenCalledOnce();
});

test("of a batch that the old code was retrying without once, the finished records run one more time", async () => {
  const shipped = [];
  const ship = ({ body }) => (body === '"poison"' ? Promise.reject(new Error("boom")) : shipped.push(body));
  const Records = ["good", "poison"].map((order) => ({
    ...sqsRecord(order, order),
    attributes: { ApproximateReceiveCount: "2" },
  }));
  const counts = [];
  for (const name of ["old", "old", "new", "new"]) {
    const { lambda, locks } = releases[name];
    const options = { locks, key: "k", once: name === "new" && { id: ({ body }) => body } };
    await expect(lambda.lockEachRecord(options, ship)({ Records }, lambdaContext())).rejects.toThrow(
      "1 of 2",
    );
    counts.push(shipped.length);
  }
  expect(counts).toEqual([1, 1, 2, 2]);
});
