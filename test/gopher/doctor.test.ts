import { expect, test } from "vitest";
import { envOf, lockstile } from "../cli/support.js";
import { useStore } from "../support/store.js";

const store = useStore();

test("doctor names the compiler's faults, serves a crowd of each kind, and passes", async () => {
  const { code, stdout } = await lockstile(["doctor"], { env: envOf(store) });
  expect(stdout).toMatch(
    /^ok +compiler +Its Lua gets "x = a and b", "a, b = a \+ 1, a" and "x = \(f\(x\)\)" wrong/m,
  );
  for (const crowd of ["queue", "shared queue", "limit", "path queue", "batch"]) {
    expect(stdout).toMatch(new RegExp(`^ok +${crowd}  `, "m"));
  }
  expect([code, await store.redis.dbsize()], stdout).toEqual([0, 0]);
});
