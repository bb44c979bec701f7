import { LockKeyError } from "../../base/errors.js";
import type { Segments } from "../../base/key-types.js";
import { path, toPaths } from "../../base/keys.js";

/** What another function needs to take over a lease. */
export interface Transfer {
  prefix: string;
  owner: string;
  token: number;
  capacity: number;
  ttl: number;
  paths: readonly Segments[];
  /** The lease's fencing token, which is left out of the string where it is `token`. */
  fence: number;
}

/** Catches damage, not forgery. A string that had lost one of its keys would otherwise adopt the rest. */
function checksum(json: string): number {
  let sum = 0;
  for (let at = 0; at < json.length; at++) sum = (sum * 65_599 + json.charCodeAt(at)) % 2_147_483_647;
  return sum;
}

/** Plain ASCII without spaces, so that it passes through headers, queues and JSON unchanged. */
export function encodeTransfer({ prefix, owner, token, capacity, ttl, paths, fence }: Transfer): string {
  const json = JSON.stringify([
    prefix,
    owner,
    token,
    capacity,
    ttl,
    paths,
    ...(fence === token ? [] : [fence]),
  ]);
  return `lockstile1.${checksum(json)}.${encodeURIComponent(json)}`;
}

export function decodeTransfer(text: string, ownPrefix: string): Transfer {
  let transfer: Transfer | undefined;
  try {
    const [, sum, body = ""] = /^lockstile1\.(\d+)\.(.*)/s.exec(text.length < 1e7 ? text.trim() : "") ?? [];
    const json = decodeURIComponent(body);
    if (Number(sum) === checksum(json)) {
      const [prefix, owner, token, capacity, ttl, keys, fence = token] = JSON.parse(json);
      const paths = toPaths(keys.map((segments: string[]) => path(...segments)));
      transfer = { prefix, owner, token, capacity, ttl, paths, fence };
    }
  } catch {
    // Reported below, without the text: it holds an owner id.
  }
  if (!transfer) throw new LockKeyError("adopt() needs the whole string that lease.transfer() gave");
  if (transfer.prefix !== ownPrefix) throw new LockKeyError("The lease was transferred under another prefix");
  return transfer;
}
