// The commands for a field's expiry, on a server that has them and on one that does not.
import { Redis } from "ioredis";
import { createLocks } from "lockstile";
import { overTcp } from "lockstile/tcp";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { commands } from "../core/commit/cases.js";
import { failure } from "../support/promises.js";
import { startRedisServer } from "../support/redis-server.js";

const server = await startRedisServer();
const client = new Redis(server.url);
const locks = createLocks({ redis: overTcp(client) });
const hasThem = (await client.command("INFO", "HSETEX", "HGETDEL")).every(Boolean);
const commit = (text) => locks.run("a", (lease) => lease.commit(commands(text)));
const upTo = (length) => Array.from({ length }, (_, index) => index);

beforeEach(async () => {
  await client.flushall();
  // Too large to be copied.
  await client.hset("holds", Object.fromEntries(upTo(21_000).map((at) => [at, 1])));
});
afterAll(async () => {
  client.disconnect();
  await server.stop();
});

describe.runIf(hasThem)("on a server that has them", () => {
  test("40 buyers each set a field of a large hash with an expiry", async () => {
    const hold = locks.transaction({ name: "hold", key: "a", wait: "1m" }, (buyer, tx) =>
      tx.write(["HSETEX", "holds", "EX", 600, "FIELDS", 1, `buyer:${buyer}`, "held"]),
    );
    await Promise.all(upTo(40).map((buyer) => hold(buyer)));
    expect([await client.hlen("holds"), await client.call("HTTL", "holds", "FIELDS", 1, "buyer:39")]).toEqual(
      [21_040, [expect.closeTo(600, -3)]],
    );
    expect(await client.info("commandstats")).not.toContain("cmdstat_copy");
  });

  test.each([
    "HEXPIRE holds 60 NX FIELDS 2 1 2",
    "HPEXPIRE holds 0 FIELDS 1 1",
    "HEXPIREAT holds 9999999999 FIELDS 1 1",
    "HPEXPIREAT holds 9999999999999 GT FIELDS 1 1",
    "HPERSIST holds FIELDS 1 1",
    "HGETDEL holds FIELDS 1 1",
    "HGETEX holds PX 60000 FIELDS 1 1",
    "HSETEX holds FNX KEEPTTL FIELDS 2 a 1 b 2",
  ])("%s needs no copy, and is refused before any write where the key is no hash", async (command) => {
    await commit(`HSET holds first 1; ${command}`);
    await client.set("holds", "text");
    expect(await failure(commit(`SET x 1; ${command}`))).toMatchObject({ applied: 0 });
    expect(await client.exists("x")).toBe(0);
  });
});

test.each([
  ...(hasThem ? [] : ["HSETEX small EX 60 FIELDS 1 a 1"]),
  "HSETEX small EX 99999999999999999999 FIELDS 1 a 1",
  "HEXPIRE small 60 FIELDS 2 a",
])("%s, which this server refuses, leaves the commit unwritten", async (command) => {
  await client.hset("small", "a", 1);
  expect(await failure(commit(`SET x 1; ${command}`))).toMatchObject({
    code: "LOCK_COMMIT_FAILED",
    applied: 0,
  });
  expect(await client.exists("x")).toBe(0);
});
