// The writes of one round before they are sent. Each input sees what those before it have set.
import { idOf, overlaps, type Place } from "../base/places.js";
import type { Reach } from "../commit/command-places.js";

type Words = readonly [string, ...string[]];

/** In milliseconds, or what `tx.set` calls it. */
export type Expiry = number | "keep" | "none";

/** A `tx.set`, or with `null` a `tx.delete`. */
export interface Change {
  place: Place;
  value: string | null;
  expiry: Expiry;
}

/** A `tx.write`. */
export interface Write {
  words: Words;
  reach: Reach;
}

export type Step = Change | Write;

/** With the numbers of the inputs that made it. */
export interface Authored {
  words: Words;
  authors: number[];
}

type Unsent = Change & { authors: number[] };

/** Within what Lua can pass to one command. */
const MOST_PLACES_IN_A_COMMAND = 1000;

/** Whether a command changes what is read at this place. An expiry for a hash leaves its fields as they are. */
export const reaches = ({ places, onlyExpiry }: Reach, read: Place): boolean =>
  places.some(
    (place) =>
      overlaps(place, read) && !(onlyExpiry && place.field === undefined && read.field !== undefined),
  );

const kindOf = ({ place, value }: Change): "whole" | "sets a field" | "deletes a field" =>
  place.field === undefined ? "whole" : value === null ? "deletes a field" : "sets a field";

/** The words that start its command, and its own. Changes with the same start can share one. */
function toParts({ place: { key, field }, value, expiry }: Change): [start: Words, own: string[]] {
  if (field !== undefined)
    return value === null
      ? [["HDEL", key], [field]]
      : [
          ["HSET", key],
          [field, value],
        ];
  if (value === null) return [["DEL"], [key]];
  if (expiry === "none") return [["MSET"], [key, value]];
  return [["SET", key], expiry === "keep" ? [value, "KEEPTTL"] : [value, "PX", String(expiry)]];
}

/** For changes to different places, in as few commands as can be, since Upstash bills each. */
function toCommands(changes: readonly Unsent[]): Authored[] {
  const commands: { words: [string, ...string[]]; authors: number[]; count: number }[] = [];
  const open = new Map<string, (typeof commands)[number]>();
  // Those that need no check go last, so that no copy is made of their keys.
  const isOfField = ({ place }: Change): number => Number(place.field !== undefined);
  for (const change of changes.toSorted((one, other) => isOfField(other) - isOfField(one))) {
    const [start, own] = toParts(change);
    const name = JSON.stringify(start);
    let command = open.get(name);
    if (!command || command.count === MOST_PLACES_IN_A_COMMAND) {
      command = { words: [...start], authors: [], count: 0 };
      open.set(name, command);
      commands.push(command);
    }
    command.words.push(...own);
    command.authors.push(...change.authors);
    command.count++;
  }
  return commands;
}

export class Draft {
  readonly #commands: Authored[] = [];
  /** By key, and then by field: the changes that a later one may still replace. */
  readonly #unsent = new Map<string, Map<string | undefined, Unsent>>();
  /** By place: its last change. One that keeps an expiry has that of the change before it. */
  readonly #latest = new Map<string, Change>();
  /** By key: the commands that have reached it. */
  readonly #reaches = new Map<string, Reach[]>();
  /** By key: whether it was changed as a whole, by fields, or both. */
  readonly #changedAs = new Map<string, Set<"whole" | "fields">>();

  latestAt(place: Place): Change | undefined {
    return this.#latest.get(idOf(place));
  }

  /** Whether only Redis can tell what this place holds after the writes so far. */
  hides(place: Place): boolean {
    const isReached = (reach: Reach): boolean =>
      reach.onlyExpiry === "anyTime"
        ? reach.places.some((each) => overlaps(each, place))
        : reaches(reach, place);
    const otherKind = place.field === undefined ? "fields" : "whole";
    return Boolean(
      this.#changedAs.get(place.key)?.has(otherKind) || this.#reaches.get(place.key)?.some(isReached),
    );
  }

  add(step: Step, author: number): void {
    if ("place" in step) this.#change(step, author);
    else this.#write(step, author);
  }

  /** The writes of each key are in the order in which they were made. */
  finish(): Authored[] {
    this.#send([...this.#unsent.keys()]);
    return this.#commands;
  }

  #change(change: Change, author: number): void {
    const { place } = change;
    const isWhole = place.field === undefined;
    // A change of a whole key and one of its fields do not commute. Nor do sets and deletes of fields, since a hash
    // that is emptied loses its expiry.
    const [earlier] = this.#unsent.get(place.key)?.values() ?? [];
    if (earlier && kindOf(earlier) !== kindOf(change)) this.#send([place.key]);
    const after = (before: Change | undefined): Change =>
      change.expiry === "keep" && before ? { ...change, expiry: before.expiry } : change;

    const unsent = this.#unsent.get(place.key) ?? new Map<string | undefined, Unsent>();
    const replaced = unsent.get(place.field);
    const authors = replaced?.authors ?? [];
    authors.push(author);
    this.#unsent.set(place.key, unsent.set(place.field, { ...after(replaced), authors }));
    this.#latest.set(idOf(place), after(this.latestAt(place)));
    this.#changedAs.set(
      place.key,
      (this.#changedAs.get(place.key) ?? new Set()).add(isWhole ? "whole" : "fields"),
    );
  }

  #write({ words, reach }: Write, author: number): void {
    const isInTheWay = ({ key, field }: Place): boolean => {
      const unsent = this.#unsent.get(key);
      const [earlier] = unsent?.values() ?? [];
      const commutes =
        reach.onlyAddsFields && earlier && kindOf(earlier) === "sets a field" && !unsent?.has(field);
      return Boolean(earlier && !commutes);
    };
    // The patterns of SORT can read any key.
    const isSort = words[0].toUpperCase() === "SORT";
    this.#send(isSort ? [...this.#unsent.keys()] : reach.places.filter(isInTheWay).map(({ key }) => key));
    this.#commands.push({ words, authors: [author] });
    for (const key of new Set(reach.places.map(({ key }) => key))) {
      const earlier = this.#reaches.get(key) ?? [];
      earlier.push(reach);
      this.#reaches.set(key, earlier);
    }
  }

  #send(keys: readonly string[]): void {
    const changes = keys.flatMap((key) => {
      const unsent = [...(this.#unsent.get(key)?.values() ?? [])];
      this.#unsent.delete(key);
      return unsent;
    });
    this.#commands.push(...toCommands(changes));
  }
}
