import { isLongerThan } from "./text.js";

/** A value on its way through the store: its JSON, or nothing for `undefined`. */
export type Packed = string;

/** Throws a `TypeError` that says why the value cannot travel. */
export function pack(value: unknown, { what, mostBytes }: { what: string; mostBytes: number }): Packed {
  let json: string;
  try {
    json = JSON.stringify(value) ?? "";
  } catch (cause) {
    throw new TypeError(`${what} cannot be written as JSON: ${(cause as Error).message}`, { cause });
  }
  if (isLongerThan(mostBytes, json))
    throw new TypeError(`${what} takes more than ${mostBytes} bytes as JSON`);
  return json;
}

export const unpack = (packed: Packed): unknown => (packed ? JSON.parse(packed) : undefined);
