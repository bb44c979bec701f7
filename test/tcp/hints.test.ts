import { createLocks } from "lockstile";
import { overTcp } from "lockstile/tcp";
import { describe, expect, test, vi } from "vitest";
import { startRelay } from "./relay.js";
import { LIBRARY_NAMES, listen, open, startProgram, until, useRedis } from "./support.js";

const redis = useRedis();
const channels = () => redis.admin.pubsub("CHANNELS");
const isSubscriber = (link) => link.isSubscriber;

describe.each(LIBRARY_NAMES)("with %s", (library) => {
  async function start() {
    const relay = await startRelay(redis.url);
    const client = await open(library, relay.url);
    await client.ping();
    return { relay, client, transport: overTcp(client) };
  }

  test("a lock that nobody contends opens no connection for hints", async () => {
    const { relay, transport } = await start();
    await createLocks({ redis: transport }).run("a", () => {});
    expect(relay.count()).toBe(2);
  });

  test("all waiters of a client share one further connection, and leave no channel behind", async () => {
    const { relay, client } = await start();
    const keys = Array.from({ length: 50 }, (_, at) => `key ${at}`);
    const holder = await redis.rest.acquire(keys);
    const waiters = keys.map((key) => createLocks({ redis: overTcp(client), wait: "1m" }).run(key, () => {}));
    await expect.poll(channels).toHaveLength(50);
    expect(relay.count()).toBe(3);
    await holder.release();
    await Promise.all(waiters);
    await expect.poll(channels).toEqual([]);
  });

  test("a message reaches only its own channel's listener, until that closes", async () => {
    const { transport } = await start();
    const [a, b] = [listen(transport, "a"), listen(transport, "b")];
    await until(() => a.heard.length && b.heard.length);
    await redis.admin.publish("a", "first");
    await until(() => a.heard.length > 1);
    a.close();
    await redis.admin.publish("a", "too late");
    await redis.admin.publish("b", "last");
    await expect.poll(() => b.heard).toEqual(["open", "last"]);
    expect(a.heard).toEqual(["open", "first"]);
  });

  test("a channel that is closed and at once opened again is heard", async () => {
    const { transport } = await start();
    const first = listen(transport, "a");
    await until(() => first.heard.length);
    first.close();
    const second = listen(transport, "a");
    first.close();
    await until(() => second.heard.length);
    await redis.admin.publish("a", "hint");
    await redis.admin.publish("a", "next");
    await expect.poll(() => second.heard).toEqual(["open", "hint", "next"]);
  });

  test("listeners hear that the connection dropped, and the next one opens another", async () => {
    const { relay, transport } = await start();
    const first = listen(transport, "a");
    await until(() => first.heard.length);
    relay.cut(isSubscriber);
    await expect.poll(() => first.heard).toEqual(["open", "error"]);
    const second = listen(transport, "b");
    await expect.poll(() => second.heard).toEqual(["open"]);
    expect([await channels(), relay.count()]).toEqual([["b"], 2]);
  });

  test("a listener hears that the connection was refused", async () => {
    const { relay, transport } = await start();
    relay.treatArrivals("drop");
    const { heard } = listen(transport, "a");
    await expect.poll(() => heard).toEqual(["error"]);
  });

  test("a connection that has not opened is given up when its last listener leaves", async () => {
    const { relay, transport } = await start();
    relay.treatArrivals("ignore");
    const stuck = listen(transport, "a");
    await until(() => relay.count() === 2);
    stuck.close();
    relay.treatArrivals("pass");
    const { heard } = listen(transport, "b");
    await expect.poll(() => [heard, relay.count()]).toEqual([["open"], 2]);
  });

  test("the connection stays while anybody listens, and closes once it has been idle", async () => {
    const { relay, transport } = await start();
    const first = listen(transport, "a");
    await until(() => first.heard.length);
    const afterAMinute = (action) => {
      vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
      const result = action();
      vi.advanceTimersByTime(60_000);
      vi.runOnlyPendingTimers();
      vi.useRealTimers();
      return result;
    };
    const second = afterAMinute(() => {
      first.close();
      return listen(transport, "b");
    });
    await expect.poll(() => second.heard).toEqual(["open"]);
    afterAMinute(second.close);
    await expect.poll(relay.count).toBe(1);
  });

  test.each([
    ["is open", "pass", () => until(async () => (await channels()).length)],
    ["never gets an answer", "ignore", (relay) => until(() => relay.count() === 3)],
    [
      "has dropped and cannot come back",
      "pass",
      async (relay) => {
        await until(async () => (await channels()).length);
        relay.treatArrivals("drop");
        relay.cut(isSubscriber);
      },
    ],
  ])("a process ends by itself although the further connection %s", async (_, arrivals, prepare) => {
    const relay = await startRelay(redis.url);
    const program = await startProgram(library, relay.url);
    relay.treatArrivals(arrivals);
    program.next();
    await prepare(relay);
    program.next();
    expect(await program.ended).toEqual({ code: 0, output: "holding\n" });
  });
});
