// The scripts' replies as named outcomes. lua/lock/include/reply.lua writes what this reads.
import type { RawReply } from "../store/store.js";

export interface HasStatus {
  status: string;
}

/** A key to read that holds another type, or bytes that are no text. */
export interface Unreadable {
  problem: string;
}

export type StoredValue = string | null | Unreadable;

export interface Grant {
  status: "held";
  token: number;
  capacity: number;
  /** The lease's commits are numbered from above this. Where it is above `token`, it is the fencing token. */
  commits: number;
  values: StoredValue[];
  /** What a feature's script adds. */
  extras: string[];
}

export const fencingTokenOf = ({ token, commits }: Grant): number => Math.max(token, commits);

export interface Queued {
  status: "queued";
  /** About how many turns come first. */
  ahead: number;
  /** Milliseconds until the way may be clear without any hint. */
  askWithin: number;
  /** What a feature's script adds. */
  extras: string[];
}

export interface Busy {
  status: "busy";
  /** The ticket in the way, which stands at or below the path with this index among the caller's. */
  blocker?: { line: string; now: number; pathIndex: number; isBelow: boolean };
}

/** An earlier copy of the request got something that is gone by now: "revoked" where a forced release took it. */
export type TooLate = { status: "ended" } | { status: "revoked" };

export type AskReply = Grant | Queued | Busy | TooLate;

/** A reply of a feature's own script, for that feature to read. */
export type Other<Status extends string> = Status extends unknown
  ? { status: Status; extras: string[] }
  : never;

export interface Lost {
  status: "lost";
}

export type CommitReply =
  | { status: "done"; failure?: { applied: number; position: number; error: string } }
  | { status: "changed"; unmet: number[]; found: StoredValue[] }
  | Lost
  | { status: "unknown" };

export const withoutMark = (word = ""): string => word.slice(1);

export function toValue(word: string): StoredValue {
  if (word === "-") return null;
  if (word === "!") return { problem: "it holds another type than a string" };
  if (word === "?") return { problem: "its key holds another type than a hash" };
  const space = word.indexOf(" ");
  const value = word.slice(space + 1);
  const isIntact = value.split("\uFFFD").length - 1 === Number(word.slice(1, space));
  return isIntact ? value : { problem: "it holds bytes that are not UTF-8" };
}

function toBusy(detail = ""): Busy {
  const [, now, path, where, line] = /^=(\d+) (\d+) (at|below)\n(.*)/s.exec(detail) ?? [];
  if (line === undefined) return { status: "busy" };
  const blocker = { line, now: Number(now), pathIndex: Number(path) - 1, isBelow: where === "below" };
  return { status: "busy", blocker };
}

function toGrant([token, capacity, commits, ...rest]: string[], readCount: number): Grant {
  return {
    status: "held",
    token: Number(token),
    capacity: Number(capacity),
    commits: Number(commits),
    values: rest.slice(0, readCount).map(toValue),
    extras: rest.slice(readCount),
  };
}

/** The caller names the outcomes that its script can give. */
export function toOutcome<Expected extends HasStatus>([status, ...words]: RawReply, readCount = 0): Expected {
  const [first, second, ...extras] = words;
  const readers: Record<string, () => HasStatus> = {
    held: () => toGrant(words, readCount),
    queued: (): Queued => ({ status: "queued", ahead: Number(first), askWithin: Number(second), extras }),
    busy: () => toBusy(first),
  };
  return (readers[status]?.() ?? { status, extras: words }) as Expected;
}

export function toCommitReply([status, outcome = "", ...found]: RawReply): CommitReply {
  if (outcome.startsWith("=!")) {
    const numbers = outcome.slice(2).trim().split(" ");
    return {
      status: "changed",
      unmet: numbers.map((number) => Number(number) - 1),
      found: found.map(toValue),
    };
  }
  const [, applied, number, error] = /^=(\d+) (\d+) (.*)/s.exec(outcome) ?? [];
  if (error === undefined) return { status } as CommitReply;
  return { status: "done", failure: { applied: Number(applied), position: Number(number) - 1, error } };
}
