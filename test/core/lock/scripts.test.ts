// The scripts on their own: what they do with requests that a sound client sends only late or twice.
import { expect, onTestFinished, test } from "vitest";
import { planCommit } from "../../../src/core/commit/plan.js";
import { resolveSettings } from "../../../src/core/lock/settings.js";
import { Ticket } from "../../../src/core/lock/ticket.js";
import { Store } from "../../../src/core/store/store.js";
import { overRest } from "../../../src/core/store/upstash.js";
import { useStore } from "../../support/store.js";
import { labels, lockKeys, sleep } from "../support.js";

const store = useStore();

const connect = () => new Store(overRest(store.redis), { prefix: "lockstile", timeout: 2000 });
const asTicket = ({ paths, owner, token }, settings = resolveSettings()) =>
  new Ticket({ store: connect() }, paths, settings, undefined, { owner, token });

function ticketFor(...paths) {
  const ticket = asTicket({ paths });
  ticket.ask = async (options = {}) => {
    const settings = resolveSettings(options);
    const reply = await asTicket(ticket, settings).acquire({ intent: "queue", ttl: settings.ttl });
    ticket.token ||= reply.token ?? 0;
    return reply;
  };
  return ticket;
}

const scripts = {
  renew: async (ticket, ttl) => (await asTicket(ticket).renew({ ttl })) === "done",
  release: (ticket, dropMinHold) => asTicket(ticket).release({ dropMinHold }),
  commit: (ticket, number, commands) =>
    asTicket(ticket).commit(planCommit(commands), { number, release: "never" }),
  adopt: (ticket, giver) => asTicket(ticket).adopt({ giver, ttl: 30_000 }),
};

async function held(options, ...paths) {
  const ticket = ticketFor(...paths);
  expect((await ticket.ask(options)).status).toBe("held");
  return ticket;
}

/** A holder whose lease is over, but whose ticket is still in the record. */
async function expired(options = {}) {
  const ticket = await held({ ttl: 500, ...options }, ["a"]);
  await store.redis.persist('lockstile:lock:["a"]');
  await sleep(520);
  return ticket;
}

const increment = async (ticket, number = 1) =>
  (await scripts.commit(ticket, number, [["INCR", "x"]])).status;
const holders = async () => (await store.locks.inspect("a")).holders;

test.each([
  ["owner", { owner: "other" }],
  ["token", { token: 5 }],
])("renew, commit and release need the right %s", async (_, change) => {
  const wrong = { ...(await held({}, ["a"])), ...change };
  expect([await scripts.renew(wrong, 1000), await increment(wrong)]).toEqual([false, "lost"]);
  await scripts.release(wrong, false);
  expect(await holders()).toHaveLength(1);
});

test("an expired lease is never revived, although nobody has taken its place", async () => {
  const ticket = await expired();
  expect([await scripts.renew(ticket, 1000), await increment(ticket)]).toEqual([false, "lost"]);
  expect(await holders()).toEqual([]);
  expect((await ticket.ask()).token).toBeGreaterThan(ticket.token);
  expect(await increment(ticket)).toBe("lost");
});

test("a minimum hold does not keep an expired lease alive, and a late acquire does not end it", async () => {
  const ticket = await expired({ minHold: "1m" });
  expect([await increment(ticket), (await ticket.ask()).status]).toEqual(["lost", "ended"]);
  expect(await holders()).toMatchObject([{ token: ticket.token }]);
});

test("an expired ticket stands in nobody's way, and is swept out", async () => {
  const dead = await expired();
  await held({}, ["a"]);
  expect(await store.redis.get('lockstile:lock:["a"]')).not.toContain(dead.owner);
});

test("a record that a sweep empties is written anew, with an expiry", async () => {
  const holder = await held({ ttl: "1h" }, ["a"]);
  await ticketFor(["a"]).ask();
  await scripts.release(holder, false);
  await store.queued("a", 0);
  await held({}, ["a"]);
  expect(await holders()).toHaveLength(1);
  expect(await store.redis.pttl('lockstile:lock:["a"]')).toBeGreaterThan(0);
});

test("the record of a dead holder lasts no longer than the tombstone that it could have become", async () => {
  await held({ ttl: 100 }, ["a"], ["b"]);
  const expiries = await Promise.all((await lockKeys(store)).map((key) => store.redis.pttl(key)));
  expect(expiries.map((ms) => ms > 0 && ms <= 125_000)).toEqual([true, true]);
});

test("an expired descendant frees its ancestor", async () => {
  await held({ ttl: 100 }, ["w", "tea"]);
  await sleep(120);
  await held({}, ["w"]);
});

test("a waiter can neither renew nor commit", async () => {
  await held({}, ["a"]);
  const waiter = ticketFor(["a"]);
  await waiter.ask();
  waiter.token = (await store.locks.inspect("a")).waiters[0].token;
  expect([await scripts.renew(waiter, 1000), await increment(waiter)]).toEqual([false, "lost"]);
});

test("a late renewal or acquire does not shorten the lease, and a resent acquire extends it", async () => {
  const ticket = await held({ ttl: "1m" }, ["a"]);
  await ticket.ask({ ttl: "1h" });
  await scripts.renew(ticket, 1000);
  await ticket.ask({ ttl: "1s" });
  expect((await holders())[0].timeLeft).toBeGreaterThan(3_000_000);
});

test("an older commit is refused, even when its receipt is gone", async () => {
  const ticket = await held({}, ["a"]);
  expect([await increment(ticket, 1), await increment(ticket, 2)]).toEqual(["done", "done"]);
  expect(await increment(ticket, 1)).toBe("unknown");
  await store.redis.del(`lockstile:receipt:${ticket.owner}`);
  expect(await increment(ticket, 2)).toBe("unknown");
  expect(await store.redis.get("x")).toBe("2");
});

test("an adoption that arrives after its cancel leaves the lease for the next adopter", async () => {
  const { owner, token } = await held({}, ["a"]);
  const adopter = () => ({ ...ticketFor(["a"]), token });
  const adopt = async (ticket) => (await scripts.adopt(ticket, owner)).status;
  const cancelled = adopter();
  await scripts.release(cancelled, true);
  expect([await adopt(cancelled), await adopt(adopter())]).toEqual(["lost", "held"]);
});

test("a waiter learns how many are ahead", async () => {
  await held({}, ["a"]);
  const places = [];
  for (let count = 0; count < 12; count++) places.push((await ticketFor(["a"]).ask()).ahead);
  expect(places).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
});

async function hintsAfterRelease(holder, requests) {
  const hints = requests.map(() => []);
  for (const [index, [path, options]] of requests.entries()) {
    const waiter = ticketFor(path);
    const stream = store.redis.subscribe(`lockstile:${waiter.owner}`);
    onTestFinished(() => stream.unsubscribe());
    stream.on("message", ({ message }) => hints[index].push(message));
    await new Promise((resolve) => stream.on("subscribe", resolve));
    requests[index] = { waiter, options };
  }
  for (const { waiter, options } of requests) await waiter.ask(options);
  await scripts.release(holder, false);
  for (const { waiter } of requests) await store.redis.publish(`lockstile:${waiter.owner}`, "end");
  await expect.poll(() => hints.every((heard) => heard.includes("end"))).toBe(true);
  return hints.map((heard) => heard.slice(0, -1).join());
}

test.each([
  ["the next two in line", ["a"], [[["a"]], [["a"]], [["a"]]], ["0", "1", ""]],
  [
    "all readers at the front",
    ["a"],
    [[["a"], { mode: "shared" }], [["a"], { mode: "shared" }], [["a"]]],
    ["0", "0", "1"],
  ],
  ["a waiter for an ancestor", ["w", "tea"], [[["w"]]], ["0"]],
  ["waiters for descendants", ["w"], [[["w", "tea"]], [["w", "cup"]]], ["0", "0"]],
])("a release hints %s", async (_, path, requests, expected) => {
  expect(await hintsAfterRelease(await held({}, path), requests)).toEqual(expected);
});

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

test("labels of any length leave a waiter's count of those ahead exact", async () => {
  await held({}, ["a"]);
  for (let place = 1; place < 20; place++)
    await ticketFor(["a"]).ask({ label: "x".repeat(place < 5 ? 250 : 0) });
  expect((await ticketFor(["a"]).ask()).ahead).toBe(20);
});

test("a reader finds the one writer among many readers", async () => {
  const shared = { mode: "shared" };
  for (let count = 0; count < 20; count++) await held(shared, ["a"]);
  await ticketFor(["a"]).ask({ limit: 10 });
  expect([
    (await ticketFor(["a"]).ask(shared)).status,
    (await ticketFor(["a", "b"]).ask(shared)).status,
  ]).toEqual(["queued", "queued"]);
});

test("after a stall, a waiter is passed and leaves the queue", async () => {
  const owner = "Labc123";
  const ends = 4_000_000_000_000;
  await store.redis.mset({
    'lockstile:lock:["a"]': `\n${owner}\t1700000000000000\t1\tw\t${ends}\t0\t0\t""\n1\t${ends}`,
    'lockstile:stall:["a"]': "1 0 1",
  });
  expect((await ticketFor(["a"]).ask()).status).toBe("held");
  // One that stayed would be granted at its next ask, beside the holder.
  expect((await store.redis.get('lockstile:lock:["a"]')).includes(owner)).toBe(false);
});
