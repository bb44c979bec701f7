import type { StoredValue } from "../store/replies.js";
import type { BaseLease } from "../types.js";

export type Values = Pick<BaseLease, "values" | "value">;

/** The error for the first key to read whose value would not come back as it is stored. */
export function firstUnreadable(
  keys: readonly string[],
  stored: readonly (StoredValue | undefined)[],
): TypeError | undefined {
  for (const [index, value] of stored.entries()) {
    if (value && typeof value === "object")
      return new TypeError(`The key to read ${JSON.stringify(keys[index])} ${value.problem}`);
  }
  return undefined;
}

/** For values among which `firstUnreadable` has found none. */
export function toValues(keys: readonly string[], stored: readonly StoredValue[]): Values {
  const values = stored as readonly (string | null)[];
  const byKey = new Map(keys.map((key, index) => [key, values[index]]));
  return {
    values,
    value(key) {
      const value = byKey.get(key);
      if (value === undefined)
        throw new TypeError(`The key ${JSON.stringify(key)} is not among those to read`);
      return value;
    },
  };
}
