// What INFO says of a server.
import type { Listing } from "../core/store/finding.js";

export interface Survey {
  /** The user may run INFO. */
  isKnown: boolean;
  /** Upstash has no such section. */
  listing: Listing | undefined;
  isReplica: boolean;
  /** The share of its memory that is used, where it evicts keys once that is full. */
  fillUntilEviction: number | undefined;
}

export function readSurvey(info: string): Survey {
  const field = (name: string): string | undefined => new RegExp(`^${name}:(.*)`, "m").exec(info)?.[1];
  // One that is online may still be loading its copy, and has then acknowledged nothing.
  const hasHistory = Number(field("master_repl_offset")) > 0;
  const replicas = (info.match(/^slave\d+:.*\bstate=online\b.*/gm) ?? []).filter(
    (line) => !(hasHistory && /\boffset=0\b/.test(line)),
  ).length;
  // All zeros where it has not been promoted.
  const formerHistory = field("master_replid2")?.replace(/^0+$/, "") || undefined;
  const limit = Number(field("maxmemory"));
  const evicts = limit > 0 && /^(volatile|allkeys)-/.test(field("maxmemory_policy") ?? "");
  return {
    isKnown: info !== "",
    listing:
      field("connected_slaves") === undefined
        ? undefined
        : { replicas, history: field("master_replid"), formerHistory },
    isReplica: field("role") === "slave",
    fillUntilEviction: evicts ? Number(field("used_memory")) / limit : undefined,
  };
}
