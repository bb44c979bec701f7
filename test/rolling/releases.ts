import { Redis } from "@upstash/redis";
import * as current from "lockstile";
import { beforeAll } from "vitest";
import { buildRelease } from "../support/release.js";

/** The `old` and the `new` code, each with a client of its own on the store. Set once the first test starts. */
export function useReleases(store) {
  const releases = { old: {}, new: {} };
  beforeAll(async () => {
    for (const [name, { createLocks, path, scripts }] of [
      ["old", await buildRelease("0.1.0")],
      ["new", current],
    ]) {
      const locks = createLocks({ redis: new Redis({ url: store.url, token: store.token }), wait: "1m" });
      Object.assign(releases[name], { createLocks, locks, path, scripts });
    }
  });
  return releases;
}
