import { overlaps, type Place } from "../base/places.js";
import { reachOf } from "./command-places.js";
import type { Expectation } from "./expectations.js";
import type { CommitPlan } from "./plan.js";

/** What a lease read at its grant and has not written since. A commit that overwrites it expects it to be unchanged. */
export class Seen {
  readonly #byKey = new Map<string, Extract<Expectation, { value: unknown }>[]>();

  constructor(places: readonly Place[], values: readonly (string | null)[]) {
    for (const [index, place] of places.entries()) {
      // A key that has expired was not written by anybody.
      const expectation = { place, value: values[index] ?? null, mayVanish: true };
      this.#byKey.set(place.key, [...(this.#byKey.get(place.key) ?? []), expectation]);
    }
  }

  /** For each of the lease's commits in turn. Returns what this one expects, and forgets what it writes. */
  expectedBy({ commands }: CommitPlan): Expectation[] {
    if (!this.#byKey.size) return [];
    const reaches = commands.map(reachOf).filter(({ onlyExpiry }) => !onlyExpiry);
    const overwritten = reaches.flatMap(({ places, overwrites }) => (overwrites ? places : []));
    const expected = overwritten.flatMap((place) => this.#take(place));
    for (const place of reaches.flatMap(({ places }) => places)) this.#take(place);
    return expected;
  }

  #take(written: Place): Expectation[] {
    const all = this.#byKey.get(written.key) ?? [];
    const taken = all.filter(({ place }) => overlaps(place, written));
    if (taken.length)
      this.#byKey.set(
        written.key,
        all.filter(({ place }) => !overlaps(place, written)),
      );
    return taken;
  }
}
