// The `tx` of one input. It notes what the work takes and writes, and changes nothing itself.
import type { Readable } from "../base/key-types.js";
import { check, checkNames } from "../base/options.js";
import { idOf, isField, overlaps, type Place, showPlace, toPlace } from "../base/places.js";
import { isText } from "../base/text.js";
import { reachOf } from "../commit/command-places.js";
import { toWords } from "../commit/plan.js";
import { resolveKeep } from "../once/keep.js";
import type { Home } from "../store/home.js";
import type { Change, Expiry, Step, Write } from "./draft.js";
import { reaches } from "./draft.js";
import type { SetOptions, Transaction } from "./types.js";

/** Redis as an input finds it, after the inputs before it. */
export interface View {
  home: Home;
  valueAt(place: Place): string | null;
  /** Nothing where only the commit can find out. */
  hasExpiry(place: Place): boolean | undefined;
}

export interface Notes {
  /** The places whose values it took. */
  taken: Place[];
  /** The keys that it set without a `ttl`, in the hope that they have no expiry to lose. */
  lasting: Place[];
  steps: Step[];
}

function toExpiry(place: Place, options: SetOptions): Expiry | undefined {
  checkNames(options, ["ttl"]);
  const { ttl } = options;
  if (ttl === undefined) return undefined;
  check(place.field === undefined, "ttl", "left out for a field. Give its hash an expiry with tx.write");
  return ttl === "keep" || ttl === "none" ? ttl : resolveKeep(ttl, "ttl");
}

const needsTtl = (place: Place): TypeError =>
  new TypeError(
    `The ${showPlace(place)} has an expiry, so tx.set must say what becomes of it: ` +
      '{ ttl: "keep" } keeps it, { ttl: "1d" } sets a new one, and { ttl: "none" } removes it',
  );

export function openTransaction(
  read: readonly Place[],
  view: View,
): { tx: Transaction; notes: Notes; close(): void } {
  const notes: Notes = { taken: [], lasting: [], steps: [] };
  const readIds = new Set(read.map(idOf));
  const ownValues = new Map<string, string | null>();
  const ownExpiries = new Map<string, boolean>();
  let isOpen = true;

  function checked(command: unknown): Write["words"] {
    check(isOpen, "tx", "used before the work returns");
    return toWords(command, "The command", { isAlone: false }) as Write["words"];
  }

  function take(place: Place): string | null {
    const id = idOf(place);
    // Another input's key would be there in a rush, and missing in a quiet hour.
    check(readIds.has(id), `The ${showPlace(place)}`, "among those that this input reads");
    notes.taken.push(place);
    return ownValues.has(id) ? (ownValues.get(id) as string | null) : view.valueAt(place);
  }

  function toTarget(key: Readable, method: string): Place {
    check(isField(key) || isText(key), `The key of tx.${method}`, "a string, or field(key, name)");
    const place = toPlace(key);
    checked(["DEL", place.key]);
    view.home.checkKeys([place.key]);
    return place;
  }

  function expiryWithoutTtl(place: Place): Expiry {
    if (place.field !== undefined || !readIds.has(idOf(place))) return "none";
    const hasExpiry = ownExpiries.get(place.key) ?? view.hasExpiry(place);
    if (hasExpiry) throw needsTtl(place);
    if (hasExpiry === undefined) notes.lasting.push(place);
    return "none";
  }

  function change(step: Change): void {
    const { place, value, expiry } = step;
    const reached = read.filter((each) => overlaps(each, place));
    const other = value !== null && reached.find(({ field }) => field !== place.field);
    if (other) {
      throw new TypeError(
        `The ${showPlace(place)} cannot be set, since this input reads the ${showPlace(other)}`,
      );
    }
    for (const each of reached) ownValues.set(idOf(each), value);
    if (place.field === undefined && expiry !== "keep") ownExpiries.set(place.key, expiry !== "none");
    notes.steps.push(step);
  }

  const tx: Transaction = {
    value: (key) => take(toPlace(key)),
    set(key, value, options = {}) {
      const place = toTarget(key, "set");
      check(
        isText(value) || Number.isFinite(value),
        "The value of tx.set",
        "a well-formed string or a finite number",
      );
      const expiry = toExpiry(place, options) ?? expiryWithoutTtl(place);
      if (expiry === "keep" && take(place) === null) {
        throw new TypeError(
          `The ${showPlace(place)} does not exist, so it has no expiry to keep. Write ttl: old === null ? "1d" : "keep"`,
        );
      }
      change({ place, value: String(value), expiry });
    },
    delete: (key) => change({ place: toTarget(key, "delete"), value: null, expiry: "none" }),
    write(command) {
      const words = checked(command);
      const reach = reachOf(words);
      view.home.checkKeys(reach.places.map(({ key }) => key));
      const own = read.find((place) => reaches(reach, place));
      check(
        !own,
        `The ${own && showPlace(own)}`,
        "changed with tx.set or tx.delete, since this input reads it",
      );
      notes.steps.push({ words, reach });
    },
  };

  return {
    tx,
    notes,
    close() {
      isOpen = false;
    },
  };
}
