// Work and keys that would go wrong unseen.
import { path } from "lockstile";
import { describe, expect, test, vi } from "vitest";
import { isFree } from "../../support/locks.js";
import { failure } from "../../support/promises.js";
import { useStore } from "../../support/store.js";

const store = useStore();

describe.each([
  ["run", (work) => store.locks.run("a", work)],
  ["once", (work) => store.locks.once("a", work)],
  [
    "a step",
    async (work) => {
      const job = store.locks.reservation("a", "job");
      await job.take({ for: "1m" });
      return job.run(work).finally(() => job.release());
    },
  ],
])("%s", (_, call) => {
  async function* pages() {
    yield 1;
  }
  function* rows() {
    yield 1;
  }

  test.each([
    ["is an async generator", pages],
    ["is a generator", rows],
    ["returns one", async () => pages()],
  ])("refuses work that %s, which would run after the release", async (_, work) => {
    await expect(call(work)).rejects.toThrow(/not a generator/);
    expect(await isFree(store.locks, "a")).toBe(true);
  });
});

test.each([
  ["a key", (number) => store.locks.run(number, () => {})],
  ["a segment", (number) => store.locks.run(path("order", number), () => {})],
  ["the id of once", (id) => store.locks.once("a", { id }, () => {})],
  ["a caller", (caller) => store.locks.forget("a", { caller })],
  ["the id of a reservation", (id) => store.locks.reservation("a", id).release()],
])("a number past 2^53 is refused as %s, since it has lost digits", async (_, call) => {
  await call(Number.MAX_SAFE_INTEGER);
  for (const number of [2 ** 53, -(2 ** 53), 1e21]) {
    await expect(async () => call(number)).rejects.toMatchObject({ code: "LOCK_BAD_KEY" });
  }
});

describe("Next's redirect under once", () => {
  const digest = "NEXT_REDIRECT;push;/orders/7;303;";
  const throwing = (digest) =>
    vi.fn(() => Promise.reject(Object.assign(new Error("NEXT_REDIRECT"), { digest })));

  test("is the answer: three submits place one order, and all are redirected", async () => {
    const order = throwing(digest);
    const submit = () => failure(store.locks.once("order:7", { wait: "20s" }, order));
    const errors = [...(await Promise.all([submit(), submit()])), await submit()];
    expect([errors.map((error) => error.digest), order.mock.calls.length]).toEqual([
      Array(3).fill(digest),
      1,
    ]);
  });

  test("is not confused with another error that has a digest", async () => {
    await failure(store.locks.once("order:7", throwing("2738495")));
    expect(await store.locks.once("order:7", () => "placed")).toBe("placed");
  });
});
