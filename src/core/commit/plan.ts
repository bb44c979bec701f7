// Redis has no rollback, so a commit is made all or nothing before it starts: by checks that prove that no command
// after the first can fail or, where they cannot, by copies of the keys. lua/commit/include/writes.lua follows the plan.
import { check } from "../base/options.js";
import { MOST_REDIS_KEY_BYTES } from "../base/places.js";
import { isLongerThan, isText } from "../base/text.js";
import { type Check, findChecks } from "./checks.js";
import { keysOf } from "./command-keys.js";
import type { Expectation } from "./expectations.js";

/** A Redis command and its arguments, such as `["SET", "stock:tea", 9]`. */
export type Command = readonly [name: string, ...args: (string | number)[]];

type Words = readonly string[];

export interface CommitPlan {
  /** Unless all are met, no command runs. */
  expectations: readonly Expectation[];
  /** In the order in which they run. */
  commands: Words[];
  /** For each of those, its index as it was given. */
  positions: number[];
  written: string[];
  /** In the form that lua/commit/include/writes.lua describes. */
  checks: Words[];
  /** How many of the first commands no check covers. */
  unproven: number;
  /** The keys that may need a copy: for the unproven commands, or for a check that is left in doubt. */
  backedUp: string[];
  /** For each of those that an unproven command needs, the index of that command as it was given. */
  copiedFor: (number | undefined)[];
}

interface PlacedCheck extends Check {
  /** Of the command that is blamed, counted from 1 in the order in which they run. */
  number: number;
  /** The number of the last command that relies on it. */
  covers: number;
  /** How many keys are written before that one. */
  copies: number;
}

/** It never passes. */
const NO_PROOF: Check = { probe: ["nothing"], isDecisive: false };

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

interface Planned {
  words: Words;
  /** Its index as it was given. */
  position: number;
  checks: Check[] | undefined;
}

const isNamed = (name: string, { words }: Planned): boolean => words[0]?.toUpperCase() === name;

/**
 * Finds the commands that no check covers, and those that must come before them. If they run first, only their keys
 * need a copy. `copiedFor` has for each such key the position of the command that it is copied for.
 */
function findUnproven(commands: readonly Planned[]): {
  unproven: Set<Planned>;
  copiedFor: Map<string, number>;
} {
  const unproven = new Set<Planned>();
  const copiedFor = new Map<string, number>();
  let sortAt: number | undefined;
  for (const command of [...commands].reverse()) {
    const { words, position, checks } = command;
    // Any word of an unknown command may be a key.
    const keys = checks ? keysOf(words) : words;
    const shared = keys.map((key) => copiedFor.get(key)).find((cause) => cause !== undefined);
    const cause = checks ? (shared ?? (keys.length ? sortAt : undefined)) : position;
    if (cause === undefined) continue;
    unproven.add(command);
    for (const key of keys) copiedFor.set(key, cause);
    // Its patterns can read any key.
    if (isNamed("SORT", command)) sortAt = position;
  }
  return { unproven, copiedFor };
}

export function planCommit(given: readonly Command[], expectations: readonly Expectation[] = []): CommitPlan {
  check(Array.isArray(given), "commands", "an array");
  const asGiven = Array.from(given, (command, index) =>
    toWords(command, `Command ${index + 1}`, { isAlone: given.length === 1 }),
  );
  const planned = findChecks(asGiven).map((checks, position) => ({
    words: asGiven[position] as Words,
    position,
    checks,
  }));
  const { unproven, copiedFor } = findUnproven(planned);
  // A message cannot be taken back, so messages go out last.
  const rank = (command: Planned): number =>
    unproven.has(command) ? 0 : isNamed("PUBLISH", command) ? 2 : 1;
  planned.sort((one, other) => rank(one) - rank(other));

  const written = new Set<string>();
  const checks = new Map<string, PlacedCheck>();
  let mostCopies = 0;
  for (const [index, command] of planned.entries()) {
    const number = index + 1;
    const needed = number > unproven.size ? command.checks : number === unproven.size ? [NO_PROOF] : [];
    // If the first command fails, nothing has been written.
    for (const { probe, isDecisive } of (index > 0 && needed) || []) {
      const name = JSON.stringify(probe);
      const earlier = checks.get(name);
      const blame = earlier?.isDecisive ? earlier : { number, isDecisive };
      mostCopies = written.size;
      checks.set(name, { ...blame, probe, covers: number, copies: mostCopies });
    }
    for (const key of keysOf(command.words)) written.add(key);
  }

  const backedUp = [...written].slice(0, mostCopies);
  return {
    expectations,
    commands: planned.map(({ words }) => words),
    positions: planned.map(({ position }) => position),
    written: [...written],
    checks: [...checks.values()].map(({ number, isDecisive, covers, copies, probe }) =>
      [number, isDecisive, covers, copies, ...probe].map(String),
    ),
    unproven: unproven.size,
    backedUp,
    copiedFor: backedUp.map((key) => copiedFor.get(key)),
  };
}
