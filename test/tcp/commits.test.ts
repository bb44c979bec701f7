// A commit's checks against a real Redis, which alone shows what a command accepts and whom it is allowed.
import { createLocks } from "lockstile";
import { overTcp } from "lockstile/tcp";
import { describe, expect, onTestFinished, test } from "vitest";
import { findChecks } from "../../src/core/commit/checks.js";
import { anyCommit, commands, KEYS, SETUP, TEMPLATES, TRICKY } from "../core/commit/cases.js";
import { forAll } from "../properties/support.js";
import { failure } from "../support/promises.js";
import { open, useRedis } from "./support.js";

const redis = useRedis();

async function committer(url = redis.url, wrap = (transport) => transport) {
  const locks = createLocks({ redis: wrap(overTcp(await open("ioredis", url))), timeout: "30s" });
  return (given) => locks.run("a", (lease) => lease.commit(given, { release: true }));
}

const sendAll = (given) => redis.admin.pipeline(given.map((command) => ["call", ...command])).exec();
const countOf = async (command) =>
  Number(
    new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(await redis.admin.info("commandstats"))?.[1] ?? 0,
  );

// A stream's ids follow the clock, so only its length counts.
const SNAPSHOT = `
  local found = {}
  for _, key in ipairs(KEYS) do
    local kind = redis.call("TYPE", key).ok
    local read = ({
      string = { "GET", key }, hash = { "HGETALL", key }, list = { "LRANGE", key, 0, -1 }, set = { "SMEMBERS", key },
      zset = { "ZRANGE", key, 0, -1, "WITHSCORES" }, stream = { "XLEN", key },
    })[kind]
    found[#found + 1] = { kind, read and redis.call(unpack(read)) or "", math.min(redis.call("PTTL", key), 0) }
  end
  return found`;

test("whatever the plan calls safe cannot fail: a commit leaves what its commands would one by one, or nothing", async () => {
  const keys = [...KEYS, "stream", "visitors", "marker"];
  const setUp = [
    ["DEL", ...keys],
    ...SETUP,
    ...commands("XADD stream 1-1 f v; PFADD visitors ann; PFCOUNT visitors"),
  ];
  const templates = {
    ...TEMPLATES,
    stream:
      "XADD K * f v; XADD K NOMKSTREAM MAXLEN ~ v * f v; XADD K d f v; XTRIM K t v; XDEL K d; XACK K group d",
    set: `${TEMPLATES.set}; SPOP K; SPOP K v`,
    visitors: "PFADD K bob; PFADD K",
    other: "GEOADD K g g shop; GEOADD K z g g shop; SORT K ALPHA STORE k",
  };
  const commit = await committer();
  const snapshot = ["EVAL", SNAPSHOT, keys.length, ...keys];
  const seen = { applied: 0, foreseen: 0, undone: 0 };

  async function check(drawn) {
    // It shows any commit that stops half way.
    const given = [["INCR", "marker"], ...drawn];
    const replies = await sendAll([...setUp, snapshot, ...given, snapshot, ...setUp]);
    const [[, before], ...rest] = replies.slice(setUp.length, -setUp.length);
    const [, after] = rest.pop();
    const error = await commit(given).catch((error) => error);
    const fails = rest.some(([refusal]) => refusal);
    expect([error?.applied, await redis.admin.call(...snapshot)]).toEqual(
      fails ? [0, before] : [undefined, after],
    );
    seen[fails ? (findChecks(given).every(Boolean) ? "foreseen" : "undone") : "applied"]++;
  }
  await forAll(anyCommit(templates, keys.slice(0, -1), 4), 600, check, TRICKY);
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(30);
  expect(await redis.admin.keys("lockstile:backup:*")).toEqual([]);
}, 300_000);

test("everyday commands copy no key, nor does a commit whose check proves that it will fail", async () => {
  const commit = await committer();
  await sendAll([...SETUP, ["XADD", "stream", "1-1", "f", "v"]]);
  const everyday = commands(
    "ZADD ranks GT CH 2 two; EXPIRE ranks 60 NX; PEXPIRE ranks 90000 GT; ZREMRANGEBYSCORE ranks -inf (2; ZPOPMIN ranks; " +
      "SMOVE set done one; SPOP set; LSET list 0 x; LINSERT list AFTER x y; LMOVE list doing LEFT RIGHT; GETEX text PERSIST; " +
      "GETSET text a; SET text b GET; GETDEL text; SETBIT days 9 1; PFADD visitors ann; GEOADD shops 13.4 52.5 berlin; " +
      "XTRIM stream MAXLEN ~ 9; XACK stream group 1-1; XDEL stream 1-1; RENAME hash old; INCR number",
  );
  const copies = await countOf("copy");
  await commit(everyday);
  for (const [last, why] of [
    ["RPUSH number x", /WRONGTYPE/],
    ["HINCRBY old text 1", /not an integer/],
    ["HINCRBYFLOAT old text 1", /not a valid float/],
    ["PFADD number ann", /WRONGTYPE/],
    ["RENAME missing other", /no such key/],
    ["LSET list 5 x", /out of range/],
  ]) {
    const error = await failure(commit(commands(`RPUSH doing x; ${last}`)));
    expect(error).toMatchObject({ applied: 0, message: expect.stringMatching(why) });
  }
  expect([await countOf("copy"), await redis.admin.llen("doing")]).toEqual([copies, 1]);
});

describe("a user who lacks a permission", () => {
  async function userWith(rules) {
    await redis.admin.acl("SETUSER", "shop", "reset", "on", ">s3cret", "+@all", ...rules.split(" "));
    onTestFinished(() => redis.admin.acl("LOG", "RESET"));
    await redis.admin.set("stock", 10);
    return redis.url.replace("//", "//shop:s3cret@");
  }

  test.each([
    ["has no channels", "~*", "PUBLISH news sold"],
    ["may not run a command", "~* -lpush", "LPUSH orders 7"],
    ["may not run one that no check covers", "~* -bitfield", "BITFIELD stock SET u1 0 0"],
    ["could not undo the commit", "~* -unlink", "SETBIT stock 99999999999 1"],
    ["may not copy", "~* -copy", "SETBIT stock 99999999999 1"],
  ])("and %s leaves the stock as it was, however often it tries", async (_, rules, second) => {
    const commit = await committer(await userWith(rules));
    for (let tries = 0; tries < 3; tries++) {
      const error = await failure(commit(commands(`DECR stock; ${second}`)));
      expect(error).toMatchObject({
        applied: 0,
        message: expect.stringMatching(/^Command 2 .*(NOPERM|can't run)/),
      });
    }
    expect(await redis.admin.get("stock")).toBe("10");
  });

  test("for a check alone can still commit", async () => {
    const commit = await committer(await userWith("~* -get"));
    await commit(commands("SET receipt 1; DECR stock"));
    expect(await redis.admin.mget("receipt", "stock")).toEqual(["1", "9"]);
  });

  test("on a server that cannot be asked is told how many commands stayed, and no later one runs", async () => {
    const hideCheck = (transport) => ({
      ...transport,
      run: (call, ...rest) =>
        transport.run({ ...call, script: call.script.replaceAll("redis.acl_check_cmd", "(nil)") }, ...rest),
    });
    await redis.admin.script("FLUSH");
    const commit = await committer(await userWith("~* -lpush"), hideCheck);
    const error = await failure(commit(commands("DECR stock; LPUSH orders 7; SET receipt 1")));
    expect([error.applied, await redis.admin.mget("stock", "receipt")]).toEqual([1, ["9", null]]);
  });
});
