// The results and answers that 0.2.0 has stored under `once` are still replayed.
import middy from "@middy/core";
import { Hono } from "hono";
import { describe, expect, test, vi } from "vitest";
import { httpEvents, sqsRecord, useErrorLog } from "../adapters/support.js";
import { lambdaContext } from "../support/lambda-context.js";
import { useStore } from "../support/store.js";
import { useReleases } from "./releases.js";

const store = useStore();
const releases = useReleases(store, "0.2.0");
useErrorLog();

// Each makes a function of a request's body, around work that returns the answer's text.
function overLambda(handler) {
  return async (body) => {
    const answer = await handler({ ...httpEvents.v2(), body }, lambdaContext());
    return [answer.statusCode, answer.body];
  };
}
const overWeb = (handler) => async (body) => {
  const response = await handler(new Request("http://127.0.0.1/orders", { method: "POST", body }));
  return [response.status, await response.text()];
};

const HTTP = {
  Lambda: {
    bodyOf: (event) => event.body,
    make: ({ lambda }, options, work) => overLambda(lambda.withLock(options, async () => work())),
  },
  // The old middleware, and the form that takes its place.
  Middy: {
    bodyOf: (event) => event.body,
    make: (release, options, work) =>
      overLambda(
        release === releases.old
          ? middy()
              .use(release.middy.lock(options))
              .handler(async () => work())
          : middy().handler(release.lambda.withLock(options, async () => work())),
      ),
  },
  edge: {
    bodyOf: (request) => request.text(),
    make: ({ edge }, options, work) => overWeb(edge.withLock(options, () => toResponse(work()))),
  },
  Hono: {
    bodyOf: (c) => c.req.text(),
    make: ({ hono }, options, work) =>
      overWeb(new Hono().post("/orders", hono.lock(options), () => toResponse(work())).fetch),
  },
};
const toResponse = ({ statusCode, body }) => new Response(body, { status: statusCode });

/** Work whose answers count its runs. */
function counting(statusCode = 201) {
  let runs = 0;
  return () => ({ statusCode, body: `run ${++runs}` });
}

describe.each(Object.entries(HTTP))("%s", (_, { bodyOf, make }) => {
  /** The new code asks for an id and a caller. The key and `false` keep the old results. */
  function deploy(name, once, work) {
    const release = releases[name];
    const options = {
      locks: release.locks,
      key: "k",
      once: name === "new" ? { id: "k", caller: false, ...once } : once,
    };
    return make(release, options, work);
  }

  describe("a repeat", () => {
    const deployBoth = (once, work) => ["old", "new"].map((name) => deploy(name, once, work));

    test("gets the first answer", async () => {
      const [first, second] = deployBoth({}, counting());
      expect([await first("tea"), await second("tea")]).toEqual(Array(2).fill([201, "run 1"]));
    });

    test.each(["tea", null])(
      "with the fingerprint %j gets it too, and 422 for another body",
      async (body) => {
        const [first, second] = deployBoth(
          { fingerprint: async (input) => (await bodyOf(input)) || null },
          counting(),
        );
        expect([await first(body), await second(body)]).toEqual(Array(2).fill([201, "run 1"]));
        expect(await second("jam")).toEqual([422, expect.stringContaining("LOCK_MISMATCH")]);
      },
    );

    test("gets the first answer for another body too, where the old code compared none", async () => {
      const [first, second] = deployBoth({}, counting());
      await first("tea");
      expect(await second("jam")).toEqual([201, "run 1"]);
    });

    test("gets a 4xx that the old code stored", async () => {
      const [first, second] = deployBoth({}, counting(402));
      await first("tea");
      expect(await second("tea")).toEqual([402, "run 1"]);
    });
  });

  test.each([
    ["name", "pay"],
    ["id", () => "order-1"],
    ["caller", () => "ann"],
  ])("a request that the old code has answered runs once more when %s is added", async (option, value) => {
    const work = counting();
    const [before, after] = [deploy("old", {}, work), deploy("new", { [option]: value }, work)];
    const answers = [await before("tea"), await after("tea"), await after("tea")];
    expect(answers.map(([, text]) => text)).toEqual(["run 1", "run 2", "run 2"]);
  });

  test("a request whose fingerprint is dropped for the default is told 422, and does not run", async () => {
    const work = vi.fn(counting());
    await deploy("old", { fingerprint: bodyOf }, work)("tea");
    expect(await deploy("new", {}, work)("tea")).toEqual([422, expect.stringContaining("LOCK_MISMATCH")]);
    expect(work).toHaveBeenCalledOnce();
  });
});

describe("after the old code, the new", () => {
  const both = [releases.old, releases.new];
  const optionsOf = (release) => ({
    locks: release.locks,
    key: "k",
    once: release === releases.old || { id: "k", caller: false },
  });

  test("replays the result of a direct invocation", async () => {
    const work = vi.fn(async () => ({ chargeId: "ch_1" }));
    for (const release of both) {
      const handler = release.lambda.withLock(optionsOf(release), work);
      expect(await handler({ total: 7 }, lambdaContext())).toEqual({ chargeId: "ch_1" });
    }
    expect(work).toHaveBeenCalledOnce();
  });

  test("replays the result of a method", async () => {
    const work = vi.fn(async () => ({ chargeId: "ch_1" }));
    for (const release of both) {
      const pay = release.decorator.locked(optionsOf(release))(work, { kind: "method", name: "pay" });
      expect(await pay(7)).toEqual({ chargeId: "ch_1" });
    }
    expect(work).toHaveBeenCalledOnce();
  });

  test("acknowledges a repeated SQS message without running it", async () => {
    const work = vi.fn();
    for (const release of both) {
      const options = { ...optionsOf(release), reportBatchItemFailures: true };
      const event = { Records: [sqsRecord("m", { total: 7 })] };
      expect(await release.lambda.lockEachRecord(options, work)(event, lambdaContext())).toEqual({
        batchItemFailures: [],
      });
    }
    expect(work).toHaveBeenCalledOnce();
  });
});

describe("a request that locks.once has answered", () => {
  const before = (...args) => releases.old.locks.once(...args);
  const after = (key, options = {}) => releases.new.locks.once(key, options, () => "ran again");

  test.each([[{ total: 7, note: 'é"\n' }], ["=!"], [0], [null], [undefined]])(
    "gets the result %j",
    async (result) => {
      await before("a", () => result);
      expect(await after("a")).toEqual(result);
    },
  );

  test("is the same request under a path, a number, or its key as the id", async () => {
    for (const key of [releases.old.path("order", 1), 7, "a"]) await before(key, () => "receipt");
    expect([
      await after(releases.new.path("order", 1)),
      await after(7),
      await after("a", { id: "a" }),
    ]).toEqual(Array(3).fill("receipt"));
  });

  test("gets the result with the same fingerprint or none, and a mismatch with another", async () => {
    await before("a", { fingerprint: "10 €" }, () => "receipt");
    expect([await after("a", { fingerprint: "10 €" }), await after("a")]).toEqual(["receipt", "receipt"]);
    await expect(after("a", { fingerprint: "99 €" })).rejects.toMatchObject({ differences: ["fingerprint"] });
  });

  test("does not run where the result could not be stored", async () => {
    await Promise.allSettled([before("a", () => new Map())]);
    await expect(after("a")).rejects.toMatchObject({ name: "LockResultError" });
  });

  test("runs again once it is forgotten", async () => {
    await before("a", () => "receipt");
    expect([await releases.new.locks.forget("a"), await after("a")]).toEqual([true, "ran again"]);
  });
});
