// Follows each key through a commit, to find what must be true of it beforehand for each command to succeed.
import { keysOf } from "./command-keys.js";
import { type Need, needsOf } from "./command-needs.js";

type Words = readonly string[];

export interface Check {
  /** What to expect, and the command that finds out. lua/commit/include/checks.lua knows each kind. */
  probe: Words;
  /** If it does not pass, the command is sure to fail. */
  isDecisive: boolean;
}

/** What the commands so far say about one key. */
interface Known {
  /** The type that it has or lacks, "nothing" once it is deleted, or "any" once that cannot be told. */
  type?: string;
  /** No command can have succeeded without that type. */
  isTypeSure: boolean;
  isChanged: boolean;
  /** It no longer holds what a check before the first command would find. */
  isNew: boolean;
  /** It may have lost some of that. */
  hasShrunk: boolean;
  exists: boolean;
  /** By field: the content that was added to it, or "text" once it was set. */
  fields: Map<string, string>;
}

const unknownKey = (): Known => ({
  isTypeSure: false,
  isChanged: false,
  isNew: false,
  hasShrunk: false,
  exists: false,
  fields: new Map(),
});

const mayDiffer = (known: Known, type: string): boolean => ![undefined, "nothing", type].includes(known.type);

/** Returns nothing where no check can tell. */
function checksFor(need: Need, known: Known): Check[] | undefined {
  const ofKey = checksOfKey(need, known);
  return ofKey && need.trial ? [{ probe: ["command", ...need.trial], isDecisive: true }, ...ofKey] : ofKey;
}

function checksOfKey(need: Need, known: Known): Check[] | undefined {
  const { key, type, addsTo, finds } = need;
  if (need.hasExpireFlags) return [{ probe: ["expireFlags"], isDecisive: false }];
  if (type && mayDiffer(known, type)) return undefined;

  if (finds) {
    if (finds.index === undefined && known.exists) return [];
    if (known.isNew || known.hasShrunk) return undefined;
    const probe = finds.index === undefined ? ["key", "EXISTS", key] : ["item", "LINDEX", key, finds.index];
    return [{ probe, isDecisive: !known.isChanged }];
  }

  const isDecisive = !known.hasShrunk && !need.mayIgnoreType;
  if (addsTo) {
    const { field, content } = addsTo;
    if ((known.fields.get(field) ?? content) !== content) return undefined;
    const read =
      type === "hash" ? ["HGET", key, field] : [content === "hyperloglog" ? "PFCOUNT" : "GET", key];
    return known.isNew ? [] : [{ probe: [content, ...read], isDecisive }];
  }
  return !type || known.isTypeSure ? [] : [{ probe: [type, "TYPE", key], isDecisive }];
}

function follow(need: Need, known: Known): void {
  const { type, becomes, effect, addsTo, sets = [] } = need;
  if (becomes) {
    Object.assign(known, unknownKey(), { type: becomes, isTypeSure: true, isNew: true });
  } else if (type) {
    known.type = mayDiffer(known, type) ? "any" : type;
    known.isTypeSure ||= !need.mayIgnoreType;
  }
  known.isChanged = true;
  known.hasShrunk ||= effect === "shrinks";
  known.exists = effect === "fills" || (known.exists && effect === "keeps");
  for (const field of sets) known.fields.set(field, "text");
  if (addsTo) known.fields.set(addsTo.field, addsTo.content);
}

/** For each command: the checks that prove that it succeeds once those before it have, or nothing where none can. */
export function findChecks(commands: readonly Words[]): (Check[] | undefined)[] {
  const keys = new Map<string, Known>();
  return commands.map((words) => {
    const needs = needsOf(words);
    const uses = needs ?? keysOf(words).map((key): Need => ({ key, effect: "shrinks", becomes: "any" }));
    const found = uses.map((need) => {
      const known = keys.get(need.key) ?? unknownKey();
      keys.set(need.key, known);
      const checks = checksFor(need, known);
      follow(need, known);
      return checks;
    });
    return needs && found.every((checks) => checks !== undefined) ? found.flat() : undefined;
  });
}
