import { describe, expect, onTestFinished, test, vi } from "vitest";
import { lambdaContext } from "../support/lambda-context.js";
import { failure, gate } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { example, idempotent, recipe, setEnv } from "./support.js";

const store = useStore();

describe("a token refresh", () => {
  async function start() {
    const saved = { tokens: { access: "access 0", refresh: "refresh 0", expiresAt: 1 } };
    let issued = 0;
    const provider = { answers: undefined };
    // Like a provider that rotates its refresh tokens, it takes each only once.
    const refresh = vi.fn(async (token) => {
      await provider.answers;
      if (token !== `refresh ${issued}`) throw new Error("invalid_grant");
      issued++;
      return { access: `access ${issued}`, refresh: `refresh ${issued}`, expiresAt: Date.now() + 3_600_000 };
    });
    const save = vi.fn(async (_, tokens) => {
      saved.tokens = tokens;
    });
    const declared = { locks: store.locks, load: async () => saved.tokens, save, refresh };
    return { ...(await example("token-refresh", declared)), saved, provider, refresh, save };
  }

  test("ten callers share one refresh, and the next expiry gets its own", async () => {
    const { accessToken, saved, provider, refresh } = await start();
    provider.answers = gate();
    const calls = Array.from({ length: 10 }, () => accessToken("a"));
    await store.queued("refresh:a:1", 9);
    provider.answers.open();
    expect(new Set([...(await Promise.all(calls)), await accessToken("a")])).toEqual(new Set(["access 1"]));
    expect(refresh).toHaveBeenCalledOnce();

    saved.tokens = { ...saved.tokens, expiresAt: 2 };
    expect(await accessToken("a")).toBe("access 2");
  });

  test.each([
    ["before the refresh", ({ refresh }, fail) => refresh.mockImplementationOnce(fail)],
    [
      "after saving",
      ({ save, saved }, fail) =>
        save.mockImplementationOnce(async (_, tokens) => {
          await failure(fail());
          saved.tokens = tokens;
          return fail();
        }),
    ],
  ])("when the first caller fails %s, the waiter gets a token without a second refresh", async (_, spoil) => {
    const setup = await start();
    spoil(setup, async () => {
      await waiting;
      throw new Error("crashed");
    });
    const calls = Promise.allSettled([setup.accessToken("a"), setup.accessToken("a")]);
    const waiting = store.queued("refresh:a:1", 1);
    const outcomes = (await calls).map(({ value, reason }) => value ?? reason.message);
    expect(outcomes.toSorted()).toEqual(["access 1", "crashed"]);
  });
});

const connect = () => setEnv({ UPSTASH_REDIS_REST_URL: store.url, UPSTASH_REDIS_REST_TOKEN: store.token });

describe("an Idempotency-Key endpoint", () => {
  async function start(during = () => {}) {
    connect();
    const charges = [];
    const charge = idempotent(async (payment) => {
      await during();
      return { receipt: charges.push(payment) };
    });
    const { handler } = await recipe("An Idempotency-Key endpoint", { charge });
    function pay(sub, key, cents) {
      const requestContext = {
        requestId: crypto.randomUUID(),
        http: { method: "POST" },
        authorizer: { jwt: { claims: { sub } } },
      };
      const headers = { "idempotency-key": key };
      return handler(
        { rawPath: "/pay", headers, requestContext, body: `{"cents":${cents}}` },
        lambdaContext(),
      );
    }
    return { pay, charge, charges };
  }

  test("a payment that is sent three times is charged once, and another user's with the same key too", async () => {
    const { pay, charge, charges } = await start();
    const answers = await Promise.all([1, 2, 3].map(() => pay("ann", "k1", 500)));
    expect(answers).toMatchObject(Array(3).fill({ statusCode: 201, body: '{"receipt":1}' }));
    expect(answers.filter(({ headers }) => headers["Idempotent-Replayed"])).toHaveLength(2);
    expect(await pay("bob", "k1", 500)).toMatchObject({ statusCode: 201, body: '{"receipt":2}' });
    expect([charges.map(({ user }) => user), charge.mock.calls.length]).toEqual([["ann", "bob"], 2]);
  });

  test("no key is 400, a refused payment can be mended, and another amount is then 422", async () => {
    const log = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => log.mockRestore());
    const { pay, charges } = await start();
    const statuses = [];
    for (const [key, cents] of [
      [undefined, 500],
      ["k1", -5],
      ["k1", "five"],
      ["k1", 500],
      ["k1", 999],
    ]) {
      statuses.push((await pay("ann", key, cents)).statusCode);
    }
    expect([statuses, charges]).toEqual([[400, 400, 400, 201, 422], [{ user: "ann", cents: 500 }]]);
  });

  test("when the answer is lost with its holder, the provider's key stops a second charge", async () => {
    const { pay, charges } = await start(() => store.locks.forceRelease("payments:ann"));
    await expect(pay("ann", "k1", 500)).rejects.toMatchObject({ code: "LOCK_LOST" });
    expect([(await pay("ann", "k1", 500)).body, charges.length]).toEqual(['{"receipt":1}', 1]);
  });
});

describe("a cron job", () => {
  async function start(sendDigest) {
    const { handler } = await recipe("A cron job", { locks: store.locks, sendDigest });
    const event = { "detail-type": "Scheduled Event", source: "aws.events", detail: {} };
    return (time, context = lambdaContext()) => handler({ ...event, id: crypto.randomUUID(), time }, context);
  }

  test("skips a repeated tick, but neither the retry of a failed one nor the next tick", async () => {
    const sendDigest = vi.fn().mockRejectedValueOnce(new Error("mail is down"));
    const tick = await start(sendDigest);
    await expect(tick("10:00")).rejects.toThrow("mail is down");
    for (const time of ["10:00", "10:00", "11:00", "10:00"]) await tick(time);
    expect(sendDigest.mock.calls.map(([time]) => time)).toEqual(["10:00", "10:00", "11:00"]);
  });

  test("a run that times out runs when Lambda retries it", async () => {
    const [started, sent] = [gate(), []];
    const sendDigest = vi
      .fn((time) => void sent.push(time))
      .mockImplementationOnce(() => {
        started.open();
        return gate();
      });
    const tick = await start(sendDigest);
    tick("10:00", lambdaContext(2000));
    await started;
    await expect.poll(async () => (await store.locks.inspect("hourly-digest")).holders).toEqual([]);
    await tick("10:00");
    expect(sent).toEqual(["10:00"]);
  });
});

describe("a webhook", () => {
  async function start(during = () => {}) {
    const refunds = [];
    const refund = idempotent(async (orderId) => {
      await during();
      return { id: `refund ${refunds.push(orderId)}` };
    });
    const verify = async (request) =>
      request.headers.get("signature") === "good" ? request.json() : undefined;
    const { POST } = await recipe("A webhook", { locks: store.locks, verify, refund });
    async function deliver(id, signature = "good") {
      const body = JSON.stringify({ id, orderId: `order of ${id}` });
      const response = await POST(
        new Request("http://127.0.0.1/", { method: "POST", headers: { signature }, body }),
      );
      return [response.status, await response.text()];
    }
    return { deliver, refund, refunds };
  }
  const FIRST = [200, '{"id":"refund 1"}'];

  test("deliveries at the same moment and later get the first answer, and another event its own", async () => {
    const answers = gate();
    const { deliver, refund } = await start(() => answers);
    const together = [deliver("e1"), deliver("e1"), deliver("e1")];
    await store.queued("order:order of e1", 2);
    answers.open();
    expect([...(await Promise.all(together)), await deliver("e1")]).toEqual([FIRST, FIRST, FIRST, FIRST]);
    expect(refund).toHaveBeenCalledOnce();
    expect(await deliver("e2")).toEqual([200, '{"id":"refund 2"}']);
  });

  test("a forged delivery does not use up the event", async () => {
    const { deliver, refunds } = await start();
    expect([(await deliver("e1", "forged"))[0], refunds]).toEqual([401, []]);
    expect(await deliver("e1")).toEqual(FIRST);
  });

  test("when the result is lost with its holder, the provider's key stops a second refund", async () => {
    const log = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => log.mockRestore());
    const { deliver, refund, refunds } = await start(() => store.locks.forceRelease("order:order of e1"));
    expect(await deliver("e1")).toEqual([500, expect.stringContaining("LOCK_LOST")]);
    expect(await deliver("e1")).toEqual(FIRST);
    expect([refund.mock.calls.length, refunds.length]).toEqual([2, 1]);
  });
});
