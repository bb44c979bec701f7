import { describe, expect, onTestFinished, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { useStore } from "../support/store.js";
import { idempotent, recipe } from "./support.js";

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
    return { ...(await recipe("A token refresh", declared)), saved, provider, refresh, save };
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
    await store.queued("webhook:e1", 2);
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
    const { deliver, refund, refunds } = await start(() => store.locks.forceRelease("webhook:e1"));
    expect(await deliver("e1")).toEqual([500, expect.stringContaining("LOCK_LOST")]);
    expect(await deliver("e1")).toEqual(FIRST);
    expect([refund.mock.calls.length, refunds.length]).toEqual([2, 1]);
  });
});
