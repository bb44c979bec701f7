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
    for (const { places, sources, onlyFillsGaps } of reaches) {
      for (const place of places) if (!sources.includes(place.key)) this.#take(place, { onlyFillsGaps });
    }
    return expected;
  }

  #take(written: Place, { onlyFillsGaps = false } = {}): Expectation[] {
    const all = this.#byKey.get(written.key) ?? [];
    const taken = all.filter(
      ({ place, value }) => overlaps(place, written) && !(onlyFillsGaps && value !== null),
    );
    if (taken.length)
      this.#byKey.set(
        written.key,
        all.filter((seen) => !taken.includes(seen)),
      );
    return taken;
  }
}
