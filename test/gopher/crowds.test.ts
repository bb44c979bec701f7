// The crowds on which 0.2.0's scripts never end under gopher-lua.
import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";
import { beforeAll, describe, expect, test } from "vitest";
import { buildRelease } from "../support/release.js";
import { useStore } from "../support/store.js";

const store = useStore();
let released;
beforeAll(async () => {
  released = await buildRelease("0.2.0");
});

const locksOf = (create) =>
  create({ redis: new Redis({ url: store.url, token: store.token }), onEvent() {} });

describe.each([
  ["one holder and four waiters", ["exclusive", "exclusive", "exclusive", "exclusive"]],
  ["one reader behind a writer", ["shared"]],
])("%s", (_, modes) => {
  test("are all served, and other keys work meanwhile", async () => {
    const locks = locksOf(createLocks);
    const holder = await locks.acquire("key");
    const served = [];
    const waiters = [];
    for (const [place, mode] of modes.entries()) {
      waiters.push(locks.run("key", { mode, wait: "1m" }, () => served.push(place)));
      await store.queued("key", place + 1);
    }
    expect([await locks.run("other", () => "done"), served]).toEqual(["done", []]);
    await holder.release();
    await Promise.all(waiters);
    expect(served).toEqual([...modes.keys()]);
  });

  test("hang 0.2.0, and the engine catches that", async () => {
    const locks = locksOf(released.createLocks);
    const holder = await locks.acquire("key");
    const giveUp = new AbortController();
    const waiters = Promise.allSettled(
      modes.map((mode) => locks.run("key", { mode, wait: "1m", signal: giveUp.signal }, () => {})),
    );
    const fault = () => store.gopher.check().catch(({ message }) => message);
    await expect.poll(fault).toMatch(/a script ran too long/);

    giveUp.abort();
    await waiters;
    await holder.release();
    // The asks that were still on their way have hung too.
    await fault();
  });
});
