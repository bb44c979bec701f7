import { idOf, type Place, showPlace, toPlace } from "../../base/places.js";
import type { StoredValue } from "../replies.js";
import type { BaseLease } from "../types.js";

export type Values = Pick<BaseLease, "values" | "value">;

/** The error for the first place whose value would not come back as it is stored. */
export function firstUnreadable(
  places: readonly Place[],
  stored: readonly (StoredValue | undefined)[],
): TypeError | undefined {
  for (const [index, value] of stored.entries()) {
    if (value && typeof value === "object") {
      return new TypeError(`The ${showPlace(places[index] as Place)} cannot be read: ${value.problem}`);
    }
  }
  return undefined;
}

/** For values among which `firstUnreadable` has found none. */
export function toValues(places: readonly Place[], stored: readonly StoredValue[]): Values {
  const values = stored as readonly (string | null)[];
  const byPlace = new Map(places.map((place, index) => [idOf(place), values[index]]));
  return {
    values,
    value(key) {
      const place = toPlace(key);
      const value = byPlace.get(idOf(place));
      if (value === undefined) throw new TypeError(`The ${showPlace(place)} is not among those to read`);
      return value;
    },
  };
}
