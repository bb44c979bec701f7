// What `once` promises, through every adapter.
import { createLocks, field, LockBusyError } from "lockstile";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { failure, gate } from "../support/promises.js";
import { startProxy } from "../support/proxy.js";
import { useStore } from "../support/store.js";
import { onceDrivers, RawJson } from "./drivers.js";
import { isHeld, useErrorLog } from "./support.js";

const store = useStore();
const logged = useErrorLog();
const held = (key) => isHeld(store.locks, key);
const stock = async () => Number(await store.redis.get("stock"));
const httpError = (statusCode) => Object.assign(new Error("Sold out"), { statusCode, code: "SOLD_OUT" });

/** Answers differently each time it runs. */
function counting() {
  const work = vi.fn(() => ({ run: work.mock.calls.length }));
  return work;
}

describe.each(onceDrivers)(
  "$name",
  ({ make, http = false, answersRefusals = http, hasLease = true, hasResult = true, ...traits }) => {
    const { needsCaller = http, hasBody = http, learnsOfHttpLate = false } = traits;

    /** Unless a test says otherwise, its key names the request, and all callers share. */
    function adapt({ key = "k", once, ...options }, work, place) {
      const shared = { id: key, ...(needsCaller && { caller: false }), ...once };
      return make({ locks: store.locks, key, ...options, once: shared }, work, place);
    }
    const replayed = (result) => (hasResult ? result : undefined);

    async function expectRefusal(call, code, statusCode) {
      const error = await failure(call);
      expect([error.code, error.statusCode, error.answered ?? false]).toEqual([
        code,
        statusCode,
        answersRefusals,
      ]);
      return error;
    }
    const expectMismatch = (call) => expectRefusal(call, "LOCK_MISMATCH", 422);
    const expectNoResult = (call) => expectRefusal(call, "LOCK_RESULT_MISSING", 500);

    test("each call ends in one event that tells its outcome", async () => {
      const events = [];
      const locks = createLocks({ redis: store.redis, onEvent: (event) => events.push(event) });
      const work = ({ id, status }) => (id === "throws" ? Promise.reject(new Error("boom")) : { status });
      const call = adapt({ locks, once: { id: ({ id }) => id } }, work);
      const cases = [
        [{ id: 1 }, "ok"],
        [{ id: 1 }, "replayed"],
        [{ id: 1, other: true }, "mismatch"],
        [{ id: "throws" }, "failed"],
        [{}, "badKey"],
        ...(http
          ? [
              [{ id: 2, status: 403 }, "declined"],
              [{ id: 3, status: 502 }, "failed"],
            ]
          : []),
      ];
      for (const [input] of cases) await call(input).catch(() => {});
      expect(events.filter(({ type }) => type === "ended")).toMatchObject(
        cases.map(([, outcome]) => ({ call: "once", outcome })),
      );
    });

    describe("a repeat", () => {
      test("a repeat gets the first answer in one request, and another key its own", async () => {
        const { locks, requests } = await startProxy(store);
        const work = counting();
        const call = adapt({ locks, key: ({ id }) => id }, work);
        expect([await call({ id: "a" }), requests.length]).toEqual([{ run: 1 }, 2]);
        expect([await call({ id: "a" }), requests.length]).toEqual([replayed({ run: 1 }), 3]);
        expect([await call({ id: "b" }), await held("a")]).toEqual([{ run: 2 }, false]);
      });

      test("duplicates that arrive together all get the one answer", async () => {
        const leave = gate();
        const work = vi.fn(() => leave.then(() => "paid"));
        const call = adapt({ wait: "15s" }, work);
        const first = call({});
        await expect.poll(() => work.mock.calls.length).toBe(1);
        const duplicate = call({});
        await store.queued("k", 1);
        const late = call({});
        leave.open();
        expect(await Promise.all([first, duplicate, late])).toEqual([
          "paid",
          replayed("paid"),
          replayed("paid"),
        ]);
        expect(work).toHaveBeenCalledOnce();
      });

      test.each([undefined, null, false, 0, "", "123"])("the answer %o is an answer too", async (result) => {
        const work = vi.fn(() => result);
        const call = adapt({}, work);
        const first = await call({});
        expect(first).toBe(http ? (result ?? null) : result);
        expect(await call({})).toBe(replayed(first));
        expect(work).toHaveBeenCalledOnce();
      });

      test.runIf(hasResult)(
        "the first caller gets its answer as JSON gives it back, as a repeat does",
        async () => {
          const call = adapt({}, () => ({ at: new Date(0) }));
          expect([await call({}), await call({})]).toEqual(Array(2).fill({ at: "1970-01-01T00:00:00.000Z" }));
        },
      );

      test.each([
        ["is down", 500, { error: "ERR internal" }],
        [
          "is full",
          200,
          { result: ["done", "=0 1 OOM command not allowed when used memory > 'maxmemory'."] },
        ],
        ["has spent its capacity", 200, { result: ["done", "=0 1 ERR DB capacity quota exceeded"] }],
        ["refuses all for its capacity", 400, { error: "ERR DB capacity quota exceeded" }],
      ])(
        "where the store %s, the caller gets its answer, and later so does a repeat",
        async (_, ...reply) => {
          const proxy = await startProxy(store, { locks: { timeout: 500, onEvent() {} } });
          proxy.always("commit", ({ answer }) => answer(...reply));
          const work = counting();
          expect(await adapt({ locks: proxy.locks }, work)({})).toEqual({ run: 1 });
          proxy.heal();
          expect(await adapt({ wait: "15s" }, work)({})).toEqual(replayed({ run: 1 }));
        },
      );

      test("the answer of a holder that lost its lease is not stored", async () => {
        const work = counting().mockImplementationOnce(() => store.locks.forceRelease("k"));
        const call = adapt({}, work);
        await expect(call({})).rejects.toMatchObject({ code: "LOCK_LOST" });
        expect(await call({})).toEqual({ run: 2 });
      });

      test("the handler runs again after keep, and after forget", async () => {
        const brief = adapt({ once: { keep: "1s" } }, counting());
        await brief({});
        await expect.poll(() => brief({}), { interval: 200 }).toEqual({ run: 2 });

        const call = adapt({ key: "other" }, counting());
        await call({});
        await store.locks.forget("other");
        expect(await call({})).toEqual({ run: 2 });
      });

      test("a call that when exempts is neither replayed nor stored", async () => {
        const call = adapt({ when: ({ skip }) => !skip }, counting());
        const answers = [await call({ skip: true }), await call({}), await call({ skip: true })];
        expect(answers).toEqual([{ run: 1 }, { run: 2 }, { run: 3 }]);
      });

      test.runIf(hasLease).each([
        ["release", (lease) => lease.release()],
        [
          "dispose of its lease",
          async (lease) => {
            await using _ = lease;
          },
        ],
        ["commit and release", (lease) => lease.commit([["SET", "a", 1]], { release: true })],
      ])("a handler that tries to %s keeps the lock until its answer is stored", async (_, giveUp) => {
        const work = vi.fn(async (_, lease) => {
          await giveUp(lease);
          return { held: await held() };
        });
        const call = adapt({}, work);
        expect([await call({}), await call({})]).toEqual([{ held: true }, replayed({ held: true })]);
        expect([work.mock.calls.length, await held()]).toEqual([1, false]);
      });

      test.runIf(hasLease)("a handler that tries to transfer is told why it cannot", async () => {
        await expect(adapt({}, (_, lease) => lease.transfer())({})).rejects.toThrow(/With once/);
        expect(await held()).toBe(false);
      });

      test.runIf(hasLease)("the handler can read a field", async () => {
        await store.redis.hset("item", { stock: 5 });
        const call = adapt({ read: [field("item", "stock")] }, (_, lease) => lease.values);
        expect(await call({})).toEqual(["5"]);
      });

      test.runIf(hasLease)("the handler can read and commit", async () => {
        const call = adapt({ read: ["count"] }, (_, lease) =>
          lease.commit([["SET", "count", Number(lease.value("count")) + 1]]),
        );
        await call({});
        await call({});
        expect(Number(await store.redis.get("count"))).toBe(1);
      });
    });

    describe("a different request", () => {
      test("charge and ship with one key are told to take names, and then both run", async () => {
        const [charge, ship] = [vi.fn(() => "charged"), vi.fn(() => "shipped")];
        const key = ({ order }) => order;
        await adapt({ key }, charge, "charge")({ order: 1 });
        await expectMismatch(adapt({ key }, ship, "ship")({ order: 1 }));
        expect(logged).toEqual([expect.stringMatching(/another function, queue, method or host.*`name`/)]);

        const charging = adapt({ key, once: { name: "charge" } }, charge, "charge");
        const shipping = adapt({ key, once: { name: "ship" } }, ship, "ship");
        expect([await charging({ order: 2 }), await shipping({ order: 2 })]).toEqual(["charged", "shipped"]);
        expect(await shipping({ order: 2 })).toBe(replayed("shipped"));
        expect([charge.mock.calls.length, ship.mock.calls.length]).toEqual([2, 1]);
      });

      test("one name shares results across a rename", async () => {
        const work = counting();
        await adapt({ once: { name: "charge" } }, work, "old")({});
        expect(await adapt({ once: { name: "charge" } }, work, "new")({})).toEqual(replayed({ run: 1 }));
        expect(work).toHaveBeenCalledOnce();
      });

      test.each([true, {}, { name: "sell", caller: false }, { id: undefined }])(
        "once: %o is refused at start-up, with the line that has an id",
        (once) => {
          const start = () => make({ locks: store.locks, key: ({ sku }) => sku, once }, vi.fn());
          expect(start).toThrow(TypeError);
          expect(start).toThrow(/needs an id.*Write once: \{ id: \(\w+\) => /);
        },
      );

      test("three equal orders for one SKU are three sales, however often each is sent", async () => {
        const sold = [];
        const once = { id: ({ order }) => order, fingerprint: ({ sku }) => sku };
        const call = adapt(
          { key: ({ sku }) => sku, wait: "15s", once },
          ({ order }) => void sold.push(order),
        );
        await Promise.all([1, 2, 3, 1, 2, 3].map((order) => call({ sku: "tea", order })));
        expect(sold.toSorted()).toEqual([1, 2, 3]);
      });

      test("with the SKU as id a second order is refused aloud, and with its own id each is sold once", async () => {
        const sold = [];
        const [key, sell] = [({ sku }) => sku, ({ order }) => void sold.push(order)];
        await adapt({ key }, sell)({ sku: "tea", order: 1 });
        await expectMismatch(adapt({ key }, sell)({ sku: "tea", order: 2 }));
        // An HTTP client hears of its own mistake, and the operator need not.
        expect(logged).toEqual(http ? [] : [expect.stringContaining("`id`")]);

        const call = adapt({ key, wait: "15s", once: { id: ({ order }) => order } }, sell);
        await Promise.all([2, 3, 4, 2, 3].map((order) => call({ sku: "tea", order })));
        expect(sold.toSorted()).toEqual([1, 2, 3, 4]);
      });

      test("one id under another lock key is a mismatch", async () => {
        const work = vi.fn();
        const call = adapt({ key: ({ sku }) => sku, once: { id: "order", fingerprint: false } }, work);
        await call({ sku: "tea" });
        await expectMismatch(call({ sku: "jam" }));
        expect([work.mock.calls.length, logged]).toEqual([1, [expect.stringContaining("other keys")]]);
      });

      test.runIf(needsCaller)(
        "nothing runs until there is a caller, and the error shows both forms",
        async () => {
          const work = vi.fn();
          const start = () => make({ locks: store.locks, key: "k", once: { id: "k" } }, work);
          const error = await failure(learnsOfHttpLate ? start()({}) : (async () => start())());
          expect(error).toBeInstanceOf(TypeError);
          expect(error.message).toMatch(/Write once: \{ id: .*, caller.*caller: false/);
          expect(work).not.toHaveBeenCalled();
        },
      );

      test("two users with one key each get their own answer, and forget drops one user's", async () => {
        const work = vi.fn(({ user }) => `${user}'s card`);
        const call = adapt({ once: { name: "pay", caller: ({ user }) => user } }, work);
        const as = (user) => (http ? call({}, { user }) : call({ user }));
        expect([await as("ann"), await as("bob")]).toEqual(["ann's card", "bob's card"]);
        expect(await store.locks.forget("k", { name: "pay", caller: "ann" })).toBe(true);
        expect([await as("ann"), await as("bob")]).toEqual(["ann's card", replayed("bob's card")]);
        expect(work).toHaveBeenCalledTimes(3);
      });

      test.runIf(http).each([false, undefined])(
        "another route is 422, with a name and fingerprint %s",
        async (fingerprint) => {
          const work = counting();
          const call = adapt({ once: { name: "pay", fingerprint } }, work);
          await call({}, { path: "/pay" });
          await expectMismatch(call({}, { path: "/refund" }));
          expect(work).toHaveBeenCalledOnce();
        },
      );

      test("another amount is refused at once while the first runs, and after it threw", async () => {
        const [entered, leave, charged] = [gate(), gate(), []];
        const call = adapt({ wait: "1h" }, async ({ amount }) => {
          charged.push(amount);
          entered.open();
          await leave;
          throw new Error("boom");
        });
        const first = failure(call({ amount: 1 }));
        await entered;
        await expectMismatch(call({ amount: 999 }));
        leave.open();
        await first;
        await expectMismatch(call({ amount: 999 }));
        expect(charged).toEqual([1]);
      });

      test.each([
        ["by default", undefined],
        ["from a fingerprint function", (input) => input],
      ])("content is compared in any order of fields, %s", async (_, fingerprint) => {
        const call = adapt({ once: { fingerprint } }, counting());
        await call({ to: { name: "ann", bank: 1 }, amount: 5 });
        expect(await call({ amount: 5, to: { bank: 1, name: "ann" } })).toEqual(replayed({ run: 1 }));
        await expectMismatch(call({ amount: 5, to: { bank: 2, name: "ann" } }));
      });

      test.runIf(hasBody)("a long number is compared to its last digit, in any order of fields", async () => {
        const call = adapt({}, counting());
        await call(new RawJson('{"order":1234567890123456781,"total":0.30000000000000004}'));
        const repeat = new RawJson('{ "total": 0.30000000000000004, "order": 1234567890123456781 }');
        expect(await call(repeat)).toEqual(replayed({ run: 1 }));
        await expectMismatch(call(new RawJson('{"order":1234567890123456782,"total":0.30000000000000004}')));
        expect(logged).toEqual(http ? [] : [expect.stringContaining("Its content differs")]);
      });

      test("fingerprint: false compares no content, but a field that is false is compared", async () => {
        const any = adapt({ key: "any", once: { fingerprint: false } }, counting());
        expect([await any({ amount: 1 }), await any({ amount: 2 })]).toEqual([
          { run: 1 },
          replayed({ run: 1 }),
        ]);
        const vote = adapt({ once: { fingerprint: ({ approve }) => approve } }, vi.fn());
        await vote({ approve: true });
        await expectMismatch(vote({ approve: false }));
      });

      test("what locks.once has stored under the key is not taken for an answer", async () => {
        await store.locks.once("k", () => ({ data: "other" }));
        await expectMismatch(adapt({}, vi.fn())({}));
        expect(logged).toEqual([expect.stringContaining("another kind of handler")]);
      });
    });

    describe("a retry", () => {
      test("runs after a throw, and its lease says which attempt it is", async () => {
        const attempts = [];
        const call = adapt({}, (_, lease) => {
          if (attempts.push(lease?.attempt) < 3) throw new Error("boom");
          return "done";
        });
        for (const _ of [1, 2]) await expect(call({})).rejects.toThrow("boom");
        expect([await call({}), await call({})]).toEqual(["done", replayed("done")]);
        expect(attempts).toEqual(hasLease ? [1, 2, 3] : Array(3).fill(undefined));
      });

      test.runIf(hasLease).each([
        ["throws", () => Promise.reject(new Error("boom"))],
        ["loses its lock", () => store.locks.forceRelease("k")],
        ["finds another lock busy", () => Promise.reject(new LockBusyError("busy"))],
      ])("of work that commits and then %s takes no more stock", async (_, end) => {
        await store.redis.set("stock", 10);
        const call = adapt({}, (_, lease) => lease.commit([["DECR", "stock"]]).then(end));
        await failure(call({}));
        await expectNoResult(call({}));
        await expectNoResult(call({}));
        expect(await stock()).toBe(9);
      });

      test.runIf(hasResult)(
        "after an answer that is too large to store is told so, and the first caller has it",
        async () => {
          const work = vi.fn(() => "a".repeat(1_100_000));
          const call = adapt({}, work);
          expect((await call({})).length).toBe(1_100_000);
          await expectNoResult(call({}));
          expect([work.mock.calls.length, await held()]).toEqual([1, false]);
        },
      );

      test.runIf(hasResult && !http)("after a Map is told so, and the first caller has it", async () => {
        const call = adapt({}, () => new Map([["tea", 1]]));
        expect(await call({})).toEqual(new Map([["tea", 1]]));
        await expectNoResult(call({}));
      });

      test.runIf(hasLease && !http)(
        "after an error with some service's 4xx is a second attempt",
        async () => {
          const work = vi.fn((_, lease) => lease.attempt).mockRejectedValueOnce(httpError(402));
          const call = adapt({}, work);
          await failure(call({}));
          expect(await call({})).toBe(2);
        },
      );
    });

    describe.runIf(http)("an HTTP answer", () => {
      test.each([
        ["returned 401", () => ({ status: 401 })],
        ["returned 429", () => ({ status: 429 })],
        ["thrown 409", () => Promise.reject(httpError(409))],
      ])("a %s leaves no trace, so the mended request runs as a first attempt", async (_, refuse) => {
        const work = vi.fn((_, lease) => ({ attempt: lease?.attempt ?? 1 })).mockImplementationOnce(refuse);
        const call = adapt({}, work);
        await call({ amount: -1 }).catch(() => {});
        expect([await call({ amount: 5 }), await call({ amount: 5 })]).toEqual(Array(2).fill({ attempt: 1 }));
        expect(work).toHaveBeenCalledTimes(2);
      });

      test("a 4xx does not wipe out an earlier try that threw", async () => {
        const work = counting().mockRejectedValueOnce(new Error("boom")).mockReturnValueOnce({ status: 429 });
        const call = adapt({}, work);
        await failure(call({ amount: 1 }));
        expect(await call({ amount: 1 })).toEqual({ status: 429 });
        await expectMismatch(call({ amount: 999 }));
      });

      test("a 503 is not replayed, and may have had effects", async () => {
        const work = vi
          .fn((_, lease) => ({ attempt: lease?.attempt ?? 2 }))
          .mockReturnValueOnce({ status: 503 });
        const call = adapt({}, work);
        expect(await call({ amount: 1 })).toEqual({ status: 503 });
        await expectMismatch(call({ amount: 999 }));
        expect(await call({ amount: 1 })).toEqual({ attempt: 2 });
      });

      test.runIf(hasLease).each([402, 503])(
        "a %i after a commit, even one not awaited, is replayed",
        async (status) => {
          await store.redis.set("stock", 10);
          const call = adapt({}, (_, lease) => {
            lease.commit([["DECR", "stock"]]);
            return { status };
          });
          expect([await call({}), await call({}), await stock()]).toEqual([{ status }, { status }, 9]);
        },
      );

      test.runIf(hasLease)("a 409 that is thrown after a commit is replayed", async () => {
        await store.redis.set("stock", 10);
        const call = adapt({}, (_, lease) =>
          lease.commit([["DECR", "stock"]]).then(() => Promise.reject(httpError(409))),
        );
        const errors = [await failure(call({})), await failure(call({}))];
        expect([errors, await stock()]).toMatchObject([
          Array(2).fill({ statusCode: 409, code: "SOLD_OUT" }),
          9,
        ]);
      });

      test("a replay says that it is one, and has the first answer's headers without its cookie", async () => {
        const call = adapt({}, () => ({
          status: 201,
          headers: { Location: "/1", "Set-Cookie": "session=1" },
        }));
        const exchanges = [{}, {}];
        for (const exchange of exchanges) expect(await call({}, exchange)).toEqual({ status: 201 });
        const names = ["Location", "Set-Cookie", "Idempotent-Replayed"];
        expect(exchanges.map(({ headers }) => names.map((name) => headers.get(name)))).toEqual([
          ["/1", "session=1", null],
          ["/1", null, "true"],
        ]);
      });
    });

    describe("bad input", () => {
      test.each([
        ["an id that is missing", { id: ({ id }) => id }, "The id"],
        ["an id that is an object", { id: ({ object }) => object }, "The id"],
        ["an id that has lost digits", { id: () => 2 ** 53 + 2 }, "The id"],
        ["a caller that is missing", { caller: ({ nobody }) => nobody }, "The caller"],
        ["a caller that is empty", { caller: () => "" }, "The caller"],
        ["a caller function that gives false", { caller: () => false }, "The caller"],
        ["a fingerprint that is missing", { fingerprint: ({ body }) => body }, "The fingerprint"],
        ["a fingerprint that holds a Map", { fingerprint: () => ({ cart: new Map() }) }, "Map"],
      ])("%s is a 400, and nothing is sent", async (_, once, cause) => {
        const { locks, requests } = await startProxy(store);
        const work = vi.fn();
        const { message } = await expectRefusal(
          adapt({ locks, once }, work)({ object: {} }),
          "LOCK_BAD_KEY",
          400,
        );
        expect(message).toContain(cause);
        expect([...requests, ...work.mock.calls]).toEqual([]);
      });

      test("an array of keys is locked in any order, and its id tells requests apart", async () => {
        const work = vi.fn();
        const key = ({ from, to }) => [from, to];
        const follow = adapt({ key, once: { id: ({ from, to }) => `${from} follows ${to}` } }, work);
        for (const [from, to] of [
          ["ann", "bob"],
          ["bob", "ann"],
          ["ann", "bob"],
        ])
          await follow({ from, to });
        expect(work.mock.calls.map(([{ from }]) => from)).toEqual(["ann", "bob"]);
      });

      test.each([
        [{ once: "1h" }, "once"],
        [{ once: null }, "once"],
        [{ once: { kepe: "1h" } }, "kepe"],
        [{ once: { keep: "soon" } }, "keep"],
        [{ once: { name: "" } }, "name"],
        [{ once: { id: {} } }, "id"],
        [{ once: { caller: true } }, "caller"],
        [{ once: { fingerprint: {} } }, "fingerprint"],
        [{ once: { keep: 3600 } }, 'Write keep: "3600s"'],
        [{ once: { id: "k", caller: false }, mode: "shared" }, "mode"],
        [{ once: { id: "k", caller: false }, limit: 2 }, "limit"],
        [{ once: { id: "k", caller: false }, minHold: "1m" }, "minHold"],
      ])("%o is refused at start-up", (options, name) => {
        expect(() => make({ locks: store.locks, key: "k", ...options }, vi.fn())).toThrow(name);
      });

      test("a large input reaches the handler, and neither it nor the caller reaches Redis or the log", async () => {
        const { locks, requests } = await startProxy(store);
        const sent = vi.spyOn(globalThis, "fetch");
        onTestFinished(() => sent.mockRestore());
        const call = adapt({ locks, once: { caller: () => "Bearer secret" } }, ({ text }) => text.length);
        expect(await call({ text: "secret".repeat(400_000) })).toBe(2_400_000);
        await expectMismatch(call({ text: "secret" }));
        const traffic = sent.mock.calls.map(([, { body }]) => body);
        expect(traffic.length).toBe(store.transport ? 0 : requests.length);
        expect([...traffic, ...logged].filter((text) => text.includes("secret"))).toEqual([]);
      });
    });
  },
);
