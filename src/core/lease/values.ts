import type { StoredValue } from "../store/replies.js";
import type { BaseLease } from "../types.js";

export type Values = Pick<BaseLease, "values" | "value">;

/** The error for a key to read whose value would not come back as it is stored. */
export function unreadable(key: string, value: StoredValue | undefined): TypeError | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  return new TypeError(`The key to read ${JSON.stringify(key)} ${value.problem}`);
}

/** Throws rather than give a value that is not the true one. */
export function toValues(keys: readonly string[], stored: readonly StoredValue[]): Values {
  const values = keys.map((key, index) => {
    const error = unreadable(key, stored[index]);
    if (error) throw error;
    return stored[index] as string | null;
  });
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
