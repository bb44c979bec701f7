import { Redis } from "@upstash/redis";
import { createLocks } from "lockstile";
import { expect, onTestFinished, test } from "vitest";
import { overRest } from "../../../src/core/store/upstash.js";
import { gate } from "../../support/promises.js";
import { startProxy } from "../../support/proxy.js";
import { useStore } from "../../support/store.js";

const store = useStore();

function listen(redis, channel = "news") {
  const heard = [];
  const close = overRest(redis).subscribe(channel, {
    onOpen: () => heard.push("open"),
    onError: () => heard.push("error"),
    onMessage: (message) => heard.push(`message ${message}`),
  });
  onTestFinished(close);
  return { heard, close, hears: (...events) => expect.poll(() => heard).toEqual(events) };
}

test("a stream delivers its channel's messages as text, until it is closed", async () => {
  const channel = "a,b/c ü";
  const stream = listen(store.redis, channel);
  await stream.hears("open");
  for (const message of ["1.0", "x,y"]) await store.redis.exec(["PUBLISH", channel, message]);
  await stream.hears("open", "message 1.0", "message x,y");
  stream.close();
  await expect.poll(() => store.redis.publish(channel, "late")).toBe(0);
  expect(stream.heard).toHaveLength(3);
});

test("a line may come in pieces, end in CRLF and stand among comments", async () => {
  const proxy = await startProxy(store);
  const rest = gate();
  const bytes = Buffer.from(": ping\r\n\r\ndata: subscribe,news,1\r\n\r\ndata: message,news,é\r\n\r\n");
  const middle = bytes.indexOf("é") + 1;
  proxy.once("subscribe", async ({ response }) => {
    response.writeHead(200).write(bytes.subarray(0, middle));
    await rest;
    response.write(bytes.subarray(middle));
  });
  const stream = listen(proxy.redis);
  await stream.hears("open");
  rest.open();
  await stream.hears("open", "message é");
});

test.each([
  ["refused", ({ answer }) => answer(400, { error: "ERR not served" }), ["error"]],
  ["reset", ({ reset }) => reset(), ["error"]],
  ["ended by the store", ({ answer }) => answer(200, "data: subscribe,news,1\n\n"), ["open", "error"]],
])("a stream that is %s says so, and is not sent again", async (_, fault, events) => {
  const proxy = await startProxy(store);
  proxy.always("subscribe", fault);
  await listen(proxy.redis).hears(...events);
  expect(proxy.requests).toEqual(["subscribe"]);
});

test("a stream that is closed before it opens ends its connection, and says nothing", async () => {
  const proxy = await startProxy(store);
  const [arrived, closed] = [gate(), gate()];
  proxy.once("subscribe", ({ response }) => arrived.open(response.on("close", closed.open)));
  const stream = listen(proxy.redis);
  await arrived;
  stream.close();
  await closed;
  expect(stream.heard).toEqual([]);
});

test("a stream leaves the client's sync token alone", async () => {
  const redis = new Redis({ url: store.url, token: store.token });
  redis.readYourWritesSyncToken = "fresh";
  await listen(redis).hears("open");
  expect(redis.readYourWritesSyncToken).toBe("fresh");
});

test("a client with a requester of its own waits by polling", async () => {
  const proxy = await startProxy(store);
  const locks = createLocks({
    redis: new Redis({ request: (request) => proxy.redis.client.request(request) }),
  });
  const holder = await store.locks.acquire("a");
  const waiter = locks.run("a", { wait: "1m" }, () => "served");
  await expect.poll(() => proxy.requests.length).toBeGreaterThan(2);
  await holder.release();
  expect(await waiter).toBe("served");
  expect(proxy.requests).not.toContain("subscribe");
});
