// What INFO says of a server.
import type { Listing } from "../core/store/finding.js";

export interface Survey {
  /** Upstash has no section on replication, and a hosted proxy makes its own up. */
  listing: Listing | undefined;
  isUpstash: boolean;
  /** A hosted proxy lists a replica whether or not that can confirm, and has no offset of its own. */
  isProxy: boolean;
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
  const lists = field("connected_slaves") !== undefined;
  const isProxy = replicas > 0 && field("master_repl_offset") === undefined;
  // Upstash reports no used memory, and has fields of its own.
  const [used, limit] =
    Number(field("max_data_size")) > 0
      ? [Number(field("total_data_size")), Number(field("max_data_size"))]
      : [Number(field("used_memory")), Number(field("maxmemory"))];
  const evicts = limit > 0 && /\b(volatile|allkeys)\b/.test(field("maxmemory_policy") ?? "");
  return {
    listing: lists && !isProxy ? { replicas, history: field("master_replid"), formerHistory } : undefined,
    // It is empty where the user may not run INFO.
    isUpstash: info !== "" && !lists && !isProxy,
    isProxy,
    isReplica: field("role") === "slave",
    fillUntilEviction: evicts ? used / limit : undefined,
  };
}
