// Redis has no rollback, so a commit is made all or nothing before it starts: by checks that prove that no command
// after the first can fail or, where they cannot, by copies of the keys. lua/include/writes.lua follows the plan.
import { check, MOST_REDIS_KEY_BYTES } from "../options.js";
import { isLongerThan, isText } from "../text.js";
import type { Command } from "../types.js";
import { keysOf } from "./command-keys.js";
import { type Need, needOf } from "./command-needs.js";

type Words = readonly string[];

export interface CommitPlan {
  /** In the order in which they run. */
  commands: Words[];
  /** For each of those, its index as it was given. */
  positions: number[];
  written: string[];
  /** Each is what to expect, followed by the command that finds out. */
  checks: Words[];
  /** A command may fail in a way that no check rules out. */
  unproven: boolean;
  /** The keys to copy first, if it is unproven or a check does not pass. */
  backedUp: string[];
}

/** Lua cannot pass many more to one command. */
const MOST_WORDS = 4096;
/** They reach past the keys that they name, so nothing could restore what they did. */
const IRREVERSIBLE = /^(FLUSHALL|FLUSHDB|SWAPDB|SELECT|MOVE|MIGRATE)$/i;

/** Returns a copy, because a commit may wait for the one before it. */
export function toWords(command: unknown, name: string, { isAlone }: { isAlone: boolean }): Words {
  const given: unknown[] = Array.isArray(command) && command.length <= MOST_WORDS ? [...command] : [];
  const valid = isText(given[0]) && given.every((word) => isText(word) || Number.isFinite(word));
  check(valid, name, `an array of 1 to ${MOST_WORDS} well-formed strings and finite numbers`);
  const words = given.map(String);
  check(
    isAlone || !IRREVERSIBLE.test(words[0] as string),
    name,
    "committed alone, since it cannot be undone",
  );
  const keysFit = !keysOf(words).some((key) => isLongerThan(MOST_REDIS_KEY_BYTES, key));
  check(keysFit, `A key of ${name.toLowerCase()}`, `at most ${MOST_REDIS_KEY_BYTES} bytes`);
  return words;
}

/** What the commands so far say about one key. */
interface Known {
  /** The type that it has or lacks, "nothing" once it is deleted, or "any" once that cannot be told. */
  type: string;
  /** It no longer holds what a check before the first command would find. */
  isNew: boolean;
  /** By field: the kind of number that was added to it, or "text" once it was set. */
  fields: Map<string, string>;
}

/** Returns the check that a command needs, "safe" if it needs none, or "unproven". Updates what is known. */
function examine(
  words: Words,
  need: Need | undefined,
  known: Map<string, Known>,
): Words | "safe" | "unproven" {
  if (!need || "leaves" in need) {
    const type = need?.leaves === "nothing" ? "nothing" : "any";
    for (const key of need?.leaves === "same" ? [] : keysOf(words))
      known.set(key, { type, isNew: true, fields: new Map() });
    return need ? "safe" : "unproven";
  }

  const key = words[1] as string;
  const before = known.get(key);
  const { type, sets = [], number } = need;
  const after: Known = { type, isNew: before?.isNew ?? false, fields: before?.fields ?? new Map() };
  const earlierUse = number && after.fields.get(number.field);
  known.set(key, after);
  for (const field of sets) after.fields.set(field, "text");
  if (number) after.fields.set(number.field, number.kind);

  if (before && before.type !== "nothing" && before.type !== type) return "unproven";
  if (!number) return before ? "safe" : [type, "TYPE", key];
  if (earlierUse && earlierUse !== number.kind) return "unproven";
  if (after.isNew) return "safe";
  return type === "hash" ? [number.kind, "HGET", key, number.field] : [number.kind, "GET", key];
}

const isPublish = ([name = ""]: Words): boolean => name.toUpperCase() === "PUBLISH";
const distinctKeys = (commands: Words[]): string[] => [...new Set(commands.flatMap(keysOf))];

export function planCommit(given: readonly Command[]): CommitPlan {
  check(Array.isArray(given), "commands", "an array");
  const asGiven = Array.from(given, (command, index) =>
    toWords(command, `Command ${index + 1}`, { isAlone: given.length === 1 }),
  );
  // A message cannot be taken back, so messages go out last.
  const positions = [...asGiven.keys()].sort(
    (one, other) => Number(isPublish(asGiven[one] as Words)) - Number(isPublish(asGiven[other] as Words)),
  );
  const commands = positions.map((position) => asGiven[position] as Words);

  const known = new Map<string, Known>();
  const checks = new Map<string, Words>();
  let unproven = false;
  let lastThatMayFail = 0;
  for (const [index, words] of commands.entries()) {
    const finding = examine(words, needOf(words), known);
    // If the first command fails, nothing has been written.
    if (index === 0 || finding === "safe") continue;
    lastThatMayFail = index;
    if (finding === "unproven") unproven = true;
    else checks.set(JSON.stringify(finding), finding);
  }

  return {
    commands,
    positions,
    written: distinctKeys(commands),
    checks: unproven ? [] : [...checks.values()],
    unproven,
    backedUp: distinctKeys(commands.slice(0, lastThatMayFail)),
  };
}
