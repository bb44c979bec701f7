// Requests that reach Redis after their lease has ended, or after those that were sent later.
import { path } from "lockstile";
import { expect, test } from "vitest";
import { failure } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";
import { copying, hang, lockKeys } from "../support.js";

const store = useStore();

const holders = async () => (await store.locks.inspect("a")).holders;
const untilExpired = () =>
  expect.poll(async () => (await holders()).some(({ state }) => state === "running")).toBe(false);

/** A lease whose renewals are kept back. `renewals` gets a function for each, which delivers it. */
async function withoutRenewals(options = {}) {
  const proxy = await startProxy(store, { locks: { onEvent() {} } });
  const renewals = [];
  const acquireAgain = copying(proxy, "acquire");
  proxy.always("renew", ({ apply }) => renewals.push(apply));
  const lease = await proxy.locks.acquire("a", { ttl: "2s", wait: "1m", ...options });
  return { proxy, lease, renewals, acquireAgain };
}

test.each([{}, { minHold: "1m" }])(
  "a commit that arrives after its lease is refused, although nobody has taken its place, with %j",
  async (options) => {
    const { proxy, lease } = await withoutRenewals(options);
    const expired = untilExpired().then(() => {});
    proxy.always("commit", ({ pass }) => expired.then(pass));
    await expect(lease.commit([["INCR", "x"]])).rejects.toMatchObject({ code: "LOCK_LOST" });
    await expired;
    expect(await store.redis.get("x")).toBe(null);
  },
);

test("a renewal that arrives after its lease does not revive it", async () => {
  const { renewals } = await withoutRenewals();
  await untilExpired();
  expect(renewals).not.toEqual([]);
  for (const deliver of renewals) await deliver();
  expect(await holders()).toEqual([]);
});

test("a copy of an acquire that arrives after its lease does not end the minHold", async () => {
  const { lease, acquireAgain } = await withoutRenewals({ minHold: "1m" });
  await untilExpired();
  await acquireAgain();
  expect(await holders()).toMatchObject([{ token: lease.token, state: "resting" }]);
});

test("a copy of a commit that arrives after the next one does not run", async () => {
  const proxy = await startProxy(store);
  const commitAgain = copying(proxy, "commit");
  await using lease = await proxy.locks.acquire("a");
  await lease.commit([["INCR", "x"]]);
  await lease.commit([["INCR", "x"]]);
  await commitAgain();
  expect(await store.redis.get("x")).toBe("2");
});

test("an adoption that arrives after its caller has given up leaves the lease for the next", async () => {
  const giver = await store.locks.acquire("a", { ttl: "1m" });
  const text = await giver.transfer();
  const proxy = await startProxy(store, { locks: { onEvent() {} } });
  const adoptions = [];
  proxy.always("adopt", ({ apply, answer }) => {
    adoptions.push(apply);
    answer(401, { error: "WRONGPASS" });
  });
  expect((await failure(proxy.locks.adopt(text))).code).toBe("LOCK_UNAVAILABLE");
  for (const deliver of adoptions) await deliver();
  await using adopted = await store.locks.adopt(text);
  expect(adopted.token).toBe(giver.token);
});

test("a holder whose release never arrives frees its ancestor, and leaves only keys that expire", async () => {
  const proxy = await startProxy(store, { locks: { onEvent() {} } });
  proxy.always("renew", hang);
  await proxy.locks.acquire([path("w", "tea"), "b"], { ttl: "1s", wait: "1m" });
  await store.locks.run("w", { wait: "1m" }, () => {});
  const expiries = await Promise.all((await lockKeys(store)).map((key) => store.redis.pttl(key)));
  expect(expiries).not.toEqual([]);
  expect(expiries).not.toContain(-1);
});
