import { execFileSync } from "node:child_process";
import { PassThrough } from "node:stream";
import { createLocks, path } from "lockstile";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { showDuration } from "../../src/cli/format.js";
import { useStore } from "../support/store.js";
import { envOf, lockstile } from "./support.js";

const store = useStore();
const run = (args, options) => lockstile(args, { env: envOf(store), ...options });
const json = async (...args) => JSON.parse((await run(["--json", ...args])).stdout);
const cells = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => line.split(/ {2,}/));
const duration = expect.stringMatching(/^\d+(ms|s|m\d+s)$/);
const holdersOf = async (key) => (await store.locks.inspect(key)).holders.map(({ label }) => label);

async function hold(key, options, locks = store.locks) {
  const lease = await locks.acquire(key, { ttl: "10m", ...options });
  onTestFinished(lease.release);
  return lease;
}

async function queue(key, ...labels) {
  const leave = new AbortController();
  const waiters = [];
  onTestFinished(async () => {
    leave.abort();
    await Promise.all(waiters);
  });
  for (const label of labels) {
    waiters.push(store.locks.acquire(key, { label, wait: "1m", signal: leave.signal }).catch(() => {}));
    await store.queued(key, waiters.length);
  }
}

/** Each key is named after its state. */
async function holdInEveryState() {
  await hold("running");
  await store.locks.run("resting", { minHold: "10m" }, () => {});
  await store.locks.reservation("reserved", "cart").take({ for: "10m" });
}

describe("ls", () => {
  test("shows each key with its holders, time left and queue length", async () => {
    await hold("sku:10", { label: "order 7" });
    await hold("sku:9", { limit: 3 });
    await hold(path("shop", 1), { mode: "shared", label: "audit" });
    await hold(path("shop", 1), { mode: "shared", label: "report" });
    await queue("sku:10", "a", "b");
    await queue("shop", "stock-take");

    const { code, stdout } = await run(["ls"]);
    expect(code).toBe(0);
    expect(cells(stdout)).toEqual([
      ["KEY", "WAITING", "STATE", "MODE", "AGE", "LEFT", "HOLDER"],
      ["shop", "1", "waiting", "exclusive", duration, duration, "(blocked by shop 1)"],
      ["shop 1", "0", "running", "shared", duration, duration, '"audit"'],
      ["shop 1", "0", "running", "shared", duration, duration, '"report"'],
      ["sku:9", "0", "running", "limit 3", duration, duration, "(no label)"],
      ["sku:10", "2", "running", "exclusive", duration, duration, '"order 7"'],
    ]);
  });

  test("tells running work from a resting minHold and a reservation, and their age from their time left", async () => {
    await holdInEveryState();
    const [, ...rows] = cells((await run(["ls"])).stdout);
    const young = expect.stringMatching(/^\d+(ms|s)$/);
    expect(rows.map(([key, , state, , age, left]) => [key, state, age, left])).toEqual(
      ["reserved", "resting", "running"].map((state) => [
        state,
        state,
        young,
        expect.stringMatching(/^(9|10)m/),
      ]),
    );
  });

  test("names the other key for which a cart waits", async () => {
    await hold("tea");
    const leave = new AbortController();
    const cart = store.locks.acquire(["cups", "tea"], { wait: "1m", signal: leave.signal }).catch(() => {});
    onTestFinished(() => leave.abort() ?? cart);
    await store.queued("cups", 1);
    expect((await run(["ls"])).stdout).toMatch(/^cups .* \(blocked by tea\)$/m);
  });

  test("names only the first of many keys in the way, and no reader in a reader's way", async () => {
    for (const shelf of [1, 2, 3, 4, 5]) await hold(path("shop", shelf));
    await hold(path("shop", 6), { mode: "shared" });
    const leave = new AbortController();
    const options = { mode: "shared", wait: "1m", signal: leave.signal };
    const reader = store.locks.acquire("shop", options).catch(() => {});
    onTestFinished(() => leave.abort() ?? reader);
    await store.queued("shop", 1);
    expect((await run(["ls"])).stdout).toMatch(/\(blocked by (shop [1-5](, )?){3} and 2 more\)$/m);
  });

  describe("on a large database", () => {
    beforeEach(async () => {
      await store.redis.mset(
        Object.fromEntries(Array.from({ length: 11_000 }, (_, at) => [`data:${at}`, 1])),
      );
      await hold(Array.from({ length: 100 }, (_, at) => `a${at}`));
      await hold(Array.from({ length: 100 }, (_, at) => `b${at}`));
    });

    test("shows its progress on stderr, apart from the result", async () => {
      const { stdout, stderr } = await run(["ls", "--json"]);
      expect(JSON.parse(stdout)).toHaveLength(200);
      expect(stderr).toMatch(
        /^(Scanned about \d+ Redis keys\. Locks so far: \d+\n){2}Read 160 of 200 locks\n$/,
      );
    });

    test("keeps it to one line on a terminal, and erases that before the result", async () => {
      let beforeResult;
      const onOutput = ({ stdout, stderr }) => {
        if (!stdout) beforeResult = stderr;
      };
      await run(["ls"], { isTTY: true, onOutput });
      expect(beforeResult).not.toContain("\n");
      const scanned = expect.stringMatching(/^Scanned/);
      expect(beforeResult.split("\r\x1b[K")).toEqual([scanned, scanned, "Read 160 of 200 locks", ""]);
    });
  });

  test("keeps to its prefix", async () => {
    const { token } = await hold("a", { label: "x" }, createLocks({ redis: store.redis, prefix: "app*" }));
    expect(await run(["ls"])).toEqual({
      code: 0,
      stdout: 'No lock is held or waited for under the prefix "lockstile".\n',
      stderr: "",
    });
    expect(await json("ls", "--prefix", "ap*")).toEqual([]);
    expect(await json("ls", "--prefix", "app*")).toEqual([
      {
        key: ["a"],
        holders: [
          {
            label: "x",
            token,
            state: "running",
            mode: "exclusive",
            limit: 1,
            age: expect.any(Number),
            timeLeft: expect.any(Number),
          },
        ],
        waiters: [],
        blockedBy: [],
      },
    ]);
  });

  test("shows more keys than it asks about at once", async () => {
    const keys = Array.from({ length: 50 }, (_, index) => `key${index}`);
    await hold(keys);
    expect((await json("ls")).map(({ key }) => key[0])).toEqual(keys);
  });
});

describe("inspect", () => {
  test("shows a path's holder, and its waiters in order", async () => {
    const key = path("shop", 1, "green tea");
    const { token } = await hold(key, { label: "first" });
    await queue(key, "second", "third");
    expect(cells((await run(["inspect", "shop", "1", "green tea"])).stdout)).toEqual([
      ["PLACE", "STATE", "MODE", "AGE", "LEFT", "TOKEN", "LABEL"],
      ["holder", "running", "exclusive", duration, duration, String(token), '"first"'],
      ["waiter 1", "waiting", "exclusive", duration, duration, expect.any(String), '"second"'],
      ["waiter 2", "waiting", "exclusive", duration, duration, expect.any(String), '"third"'],
    ]);
  });

  test.each([
    ["above", ["shop"]],
    ["below", ["shop", "1", "tea"]],
  ])("shows the holder of a path %s a key that nobody holds", async (_, segments) => {
    const { token } = await hold(path(...segments), { label: "audit" });
    expect(cells((await run(["inspect", "shop", "1"])).stdout)).toEqual([
      ["Nobody holds or waits for shop 1."],
      [""],
      ["In the way, on paths above or below it:"],
      ["KEY", "STATE", "MODE", "AGE", "LEFT", "TOKEN", "LABEL"],
      [segments.join(" "), "running", "exclusive", duration, duration, String(token), '"audit"'],
    ]);
    expect((await json("inspect", "shop", "1")).blockedBy).toMatchObject([{ key: segments, token }]);
  });

  test("says when a parent has more held children than it shows, and not before", async () => {
    const reserve = (seat) => store.locks.reservation(path("hall", seat), seat).take({ for: "10m" });
    for (let from = 0; from < 1000; from += 50) {
      await Promise.all(Array.from({ length: 50 }, (_, at) => reserve(from + at)));
    }
    expect(await store.locks.inspect("hall")).not.toHaveProperty("hasMore");
    await reserve(1000);
    const { blockedBy, hasMore } = await store.locks.inspect("hall");
    expect([blockedBy.length, hasMore]).toEqual([1000, true]);
    expect((await json("inspect", "hall")).hasMore).toBe(true);
    expect((await run(["inspect", "hall"])).stdout).toMatch(/There are more holders.*\n$/);
  }, 120_000);

  test("reads no path into one argument", async () => {
    await hold(path("shop", 1));
    for (const word of ["shop/1", "shop 1", '["shop","1"]']) {
      expect(await json("inspect", word)).toEqual({ key: [word], holders: [], waiters: [], blockedBy: [] });
    }
    expect(await run(["inspect", "shop 1"])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Nobody holds or waits for 'shop 1'."),
    });
  });
});

describe("hostile text", () => {
  const keys = [
    "\x1b[2Ja\r\nb",
    "it's $(id) `id` \\n!",
    "\u202etxt\x9b\x7f\u{e0041}",
    "-rf",
    "thé 🍵",
    "*",
    "007",
  ];

  test("never reaches the terminal raw, and survives --json", async () => {
    for (const key of keys) await hold(key, { label: key });
    const calls = [["ls"], ["ls", "--json"], ["ls", "--prefix", keys[0]], [keys[0]]];
    for (const key of keys) calls.push(["inspect", "--", key], ["release", "--", key]);
    for (const args of calls) {
      const { stdout, stderr } = await run(args);
      expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/\p{C}/u);
    }
    expect(cells((await run(["ls"])).stdout)).toHaveLength(1 + keys.length);
    const listed = (await json("ls")).map(({ key, holders }) => [key[0], holders[0].label]);
    expect(listed.sort()).toEqual(keys.map((key) => [key, key]).sort());
  });

  test.each([[keys], [["a\0b"]], [["-1", "it's"]], [["\ud800"]]])(
    "in the key %j from ls can be pasted into a shell",
    async (segments) => {
      await hold(path(...segments), { label: "found" });
      const [, [shown]] = cells((await run(["ls"])).stdout);
      const env = { PATH: process.env.PATH, LC_ALL: "C.UTF-8" };
      const words = execFileSync("bash", ["--norc", "-c", `printf '%s\\0' ${shown}`], {
        encoding: "utf8",
        env,
      });
      const { holders } = await json("inspect", ...words.split("\0").slice(0, -1));
      expect(holders).toMatchObject([{ label: "found" }]);
    },
  );

  test("that no argument can carry is named with --segments", async () => {
    await hold(path("a\0b", "\ud800"));
    const [{ key }] = await json("ls");
    expect((await json("release", "-y", "--segments", JSON.stringify(key))).released).toHaveLength(1);
  });
});

describe("release", () => {
  test.each(["y\n", "YES\r\n", " y"])(
    "names the holder, and breaks the lock on the answer %j",
    async (stdin) => {
      const lease = await hold("job", { label: "nightly" });
      const { code, stdout, stderr } = await run(["release", "job"], { stdin });
      expect(stderr).toMatch(new RegExp(`lock on job.*${lease.token} +"nightly".*\\[y/N\\] $`, "s"));
      expect({ code, stdout }).toEqual({ code: 0, stdout: 'Released job from "nightly".\n' });
      await expect(lease.commit([["SET", "a", 1]])).rejects.toMatchObject({ code: "LOCK_LOST" });
    },
  );

  test.each(["n\n", "\n", "", "yikes\n"])("leaves the lock on the answer %j", async (stdin) => {
    await hold("job", { label: "nightly" });
    expect((await run(["release", "job"], { stdin })).code).toBe(1);
    expect(await holdersOf("job")).toEqual(["nightly"]);
  });

  test("with --yes still names the holder, and touches no other key", async () => {
    await hold(path("shop", 1), { label: "one" });
    await hold(path("shop", 2), { label: "two" });
    const { code, stdout, stderr } = await run(["release", "shop", "1", "--yes", "--json"]);
    expect([code, JSON.parse(stdout)]).toMatchObject([
      0,
      { key: ["shop", "1"], released: [{ label: "one" }] },
    ]);
    expect(stderr).toContain('"one"');
    expect(stderr).not.toContain("[y/N]");
    expect(await run(["release", "shop", "-y"])).toEqual({
      code: 1,
      stdout: expect.stringMatching(/^Nobody holds shop on 127.*^shop 2 .*"two"$/ms),
      stderr: "",
    });
    expect(await holdersOf(path("shop", 2))).toEqual(["two"]);
  });

  test.each([
    ["running", /may still be running/],
    ["resting", /minHold keeps the key/],
    ["reserved", /This is a reservation/],
  ])("says what breaking a %s lock does, and frees the key", async (key, warning) => {
    await holdInEveryState();
    const { code, stderr } = await run(["release", key, "-y"]);
    expect([code, stderr.trimEnd().split("\n").slice(3)]).toEqual([0, [expect.stringMatching(warning)]]);
    await expect(store.locks.run(key, { wait: 0 }, () => "free")).resolves.toBe("free");
  });

  test("names the database, and the other seat of a reservation, before it asks", async () => {
    await store.locks.reservation(["A1", "A2"], "cart").take({ for: "10m" });
    await store.locks.reservation("A3", "cart").take({ for: "10m" });
    const { stdout, stderr } = await run(["release", "A1"], { stdin: "y\n" });
    expect(stderr).toContain(`on ${new URL(store.url).host}, under the prefix "lockstile"`);
    expect(stderr).toMatch(/stay taken.*\n {2}A2\nBreak it/);
    expect(stdout).toMatch(/\nStill taken: A2\.\n$/);
    expect(await json("release", "A2", "-y")).toMatchObject({ stranded: [], allStrandedFound: true });
  });

  test("names the other keys of a minHold, and those of a reservation whose step is running", async () => {
    await store.locks.run(["a", "b"], { minHold: "10m" }, () => {});
    expect((await json("release", "b", "-y")).stranded).toEqual([["a"]]);
    const seats = store.locks.reservation(["A1", "A2"], "cart");
    await seats.take({ for: "10m" });
    let printed;
    await seats.run(async () => (printed = await json("release", "A1", "-y"))).catch(() => {});
    expect(printed.stranded).toEqual([["A2"]]);
  });

  test("on a database too large to search finds the rest of a reservation of paths, and admits that it may miss plain keys", async () => {
    for (let from = 0; from < 12_000; from += 1000) {
      await store.redis.mset(
        Object.fromEntries(Array.from({ length: 1000 }, (_, at) => [`lockstile:lock:["${from + at}`, 1])),
      );
    }
    await store.locks.reservation([path("hall", 1), "parking"], "cart").take({ for: "10m" });
    await store.locks.reservation(["A1", "A2"], "cart").take({ for: "10m" });
    expect(await json("release", "parking", "-y")).toMatchObject({
      stranded: [["hall", "1"]],
      allStrandedFound: true,
    });
    const { stdout, stderr } = await run(["release", "A1", "-y", "--json"]);
    expect(JSON.parse(stdout).allStrandedFound).toBe(false);
    expect(stderr).toContain("too large to search");
  }, 60_000);

  test("spares a holder that came while the question stood", async () => {
    const first = await hold("job", { label: "first" });
    const stdin = new PassThrough();
    let asked = false;
    const onOutput = ({ stderr }) => {
      asked = stderr.endsWith("[y/N] ");
    };
    const result = run(["release", "job"], { stdin, onOutput });
    await expect.poll(() => asked).toBe(true);
    await first.release();
    await hold("job", { label: "second" });
    stdin.write("y\n");
    expect(await result).toMatchObject({ code: 1, stdout: expect.stringContaining("ended by itself") });
    expect(await holdersOf("job")).toEqual(["second"]);
  });
});

test("durations are shown in their two largest units", () => {
  expect([999, 59_999, 60_000, 3_599_000, 90_060_000].map(showDuration)).toEqual([
    "999ms",
    "59s",
    "1m0s",
    "59m59s",
    "25h1m",
  ]);
});
