import { expect, test } from "vitest";
import { useStore } from "../../support/store.js";
import { labels } from "../support.js";

const store = useStore();

// These are the bytes that other releases read and write. Changing them needs a new format number.
test("a record, a descendant and a transfer string of format 1 open", async () => {
  const ends = 4_000_000_000_000;
  await store.redis.mset({
    'lockstile:lock:["w","tea"]': `\nabc123\t1700000000000000\t1\th\t${ends}\t0\t0\t"old"\n1\t${ends}`,
    'lockstile:marker:["w"]': `${ends}`,
  });
  await store.redis.zadd('lockstile:below:["w"]', { score: ends, member: "abc123\t1700000000000000\t1" });
  expect(await store.locks.tryAcquire("w")).toBe(null);
  const text = `lockstile1.1960593581.${encodeURIComponent('["lockstile","abc123",1700000000000000,1,30000,[["w","tea"]]]')}`;
  const lease = await store.locks.adopt(text);
  expect(await store.redis.get('lockstile:lock:["w","tea"]')).toMatch(
    /^\n[a-zA-Z\d]+\t1700000000000000\t1\th\t\d{13}\t0\t0\t"old"\n1\t\d{13}$/,
  );
  await lease.release();
  await using whole = await store.locks.acquire("w", { label: "new", wait: 0 });
  expect(labels((await store.locks.inspect("w")).holders)).toEqual(["new"]);
  expect(await store.redis.get("lockstile:lock-counter")).toBe(`${whole.token}`);
});

test("a record of a later format is refused and left alone", async () => {
  await store.redis.set('lockstile:lock:["a"]', "\nnew\n2\t4000000000000");
  const reason = expect.stringMatching(/format/);
  await expect(store.locks.acquire("a", { wait: Infinity })).rejects.toMatchObject({ reason });
  await expect(store.locks.inspect("a")).rejects.toMatchObject({ reason });
  expect(await store.redis.get('lockstile:lock:["a"]')).toBe("\nnew\n2\t4000000000000");
});

test("a record with a damaged line gives an error, and no lock", async () => {
  const ends = 4_000_000_000_000;
  await store.redis.set('lockstile:lock:["a"]', `\nLfirst\t1\t1\tw\t1000\t0\t0\t""\ndamaged\n1\t${ends}`);
  await expect(store.locks.acquire("a", { wait: 0 })).rejects.toMatchObject({
    reason: expect.stringMatching(/unreadable line/),
  });
});
