import { Redis } from "@upstash/redis";
import * as core from "lockstile";
import * as decorator from "lockstile/decorator";
import * as edge from "lockstile/edge";
import * as hono from "lockstile/hono";
import * as lambda from "lockstile/lambda";
import * as middy from "lockstile/middy";
import { beforeAll } from "vitest";
import { buildRelease } from "../support/release.js";

export const BOTH_WAYS = [
  ["old", "new"],
  ["new", "old"],
];

/**
 * The exports of the `old` code, by default the last release, and of the `new`. Each has `locks` on the store, and
 * `connect(url)` for those of another instance. Set once the first test starts.
 */
export function useReleases(store, version = "0.3.0") {
  const releases = { old: {}, new: {} };
  beforeAll(async () => {
    for (const [name, code] of [
      ["old", await buildRelease(version)],
      ["new", { ...core, decorator, edge, hono, lambda, middy }],
    ]) {
      const connect = (url = store.url) =>
        code.createLocks({ redis: new Redis({ url, token: store.token }), wait: "1m" });
      Object.assign(releases[name], code, { connect, locks: connect() });
    }
  });
  return releases;
}
