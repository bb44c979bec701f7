// The function that `locks.batch` and `locks.transaction` return: it checks each call, and reports how that ends.

import { namesOf, toPaths } from "../base/keys.js";
import { check, checkNames } from "../base/options.js";
import { Report } from "../base/report.js";
import { digest } from "../base/text.js";
import type { Context } from "../lock/context.js";
import { checkKeysToRead, resolveSettings } from "../lock/settings.js";
import type { CallOptions } from "../lock/types.js";
import { copyInput } from "./messages.js";
import type { Request } from "./offer.js";
import type { Server } from "./service.js";
import type { BatchCallOptions, BatchOptions } from "./types.js";
import { identifyWork } from "./work-identity.js";

const OPTIONS = [
  "name",
  "captures",
  "key",
  "read",
  "maxSize",
  "ttl",
  "wait",
  "maxHold",
  "maxWaiters",
  "label",
];
const DEFAULT_SIZE = 256;
/** A grant with more inputs would hold the database for too long. */
const LARGEST_SIZE = 2000;
/** An input in the inbox slows no script, as a ticket does. */
const MOST_WAITING = 10_000;
/** Many callers hang on one holder, so its work is bounded where a plain lock's is not. */
const DEFAULT_MAX_HOLD = 30_000;

export type Call = (input: unknown, options?: BatchCallOptions) => Promise<unknown>;

/** What tells a batch from a transaction. */
export interface Flavour {
  call: "batch" | "transaction";
  defaultTtl: number;
  /** Its options beside those of a batch. */
  ownOptions: readonly string[];
  server: Server;
  /** Resolves to the call's result. */
  submit(request: Request): Promise<unknown>;
}

/** Most calls of a rush are for one item, and a digest is a large part of what a call costs its process. */
let latest: { description: string; group: string } | undefined;

async function groupOf(description: string): Promise<string> {
  if (latest?.description === description) return latest.group;
  const group = await digest(description);
  latest = { description, group };
  return group;
}

export function define(
  context: Context,
  options: BatchOptions<unknown>,
  work: unknown,
  flavour: Flavour,
): Call {
  checkNames(options, [...OPTIONS, ...flavour.ownOptions]);
  const { name, captures, key, read = [], maxSize = DEFAULT_SIZE, maxHold = DEFAULT_MAX_HOLD } = options;
  const { ttl, wait, maxWaiters, label } = options;
  const shared = { ttl, wait, maxWaiters, label, maxHold };
  check(name && typeof name === "string", "name", "a non-empty string");
  check(Number.isSafeInteger(maxSize) && maxSize > 0, "maxSize", "a positive integer");
  check(typeof work === "function", "work", "a function");
  const defaults = {
    ...context.defaults,
    ttl: Math.min(context.defaults.ttl, flavour.defaultTtl),
    mostWaiters: MOST_WAITING,
  };
  resolveSettings(shared, defaults);
  if (typeof key !== "function") toPaths(key);
  if (typeof read !== "function") checkKeysToRead(read);
  const identity = identifyWork(context, { name, captures }, work);

  async function call(given: unknown, callOptions: CallOptions, report: Report): Promise<unknown> {
    const input = copyInput(given);
    report.keys = typeof key === "function" ? key(input) : key;
    const paths = toPaths(report.keys);
    const toRead = typeof read === "function" ? read(input) : read;
    const settings = resolveSettings({ ...shared, ...callOptions, read: toRead }, defaults);
    const group = await groupOf(JSON.stringify([flavour.call, identity, namesOf(paths)]));
    const own = { input, read: settings.read };
    const { server } = flavour;
    return flavour.submit({
      group,
      own,
      server,
      report,
      paths,
      settings,
      maxSize: Math.min(maxSize, LARGEST_SIZE),
    });
  }

  return async (input, options = {}) => {
    const report = new Report(context, flavour.call, undefined, { label, signal: options?.signal });
    let end = (): void => {};
    const whole = report.whole(async () => {
      checkNames(options, ["deadline", "signal", "waitUntil"]);
      const { waitUntil, ...callOptions } = options;
      check(waitUntil === undefined || typeof waitUntil === "function", "waitUntil", "a function");
      // First, so that nothing has started if the platform refuses it.
      waitUntil?.(
        new Promise<void>((resolve) => {
          end = resolve;
        }),
      );
      return call(input, callOptions, report);
    });
    return whole.finally(() => end());
  };
}
