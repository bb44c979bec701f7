import { cutToBytes, isLongerThan } from "./text.js";

/** A value on its way through the store: its JSON, or nothing for `undefined`. */
export type Packed = string;

/** Enough of an error's message for another caller to tell the cause. */
const MOST_REASON_BYTES = 500;

export const reasonToPassOn = (error: unknown): string =>
  cutToBytes(MOST_REASON_BYTES, error instanceof Error ? error.message : String(error));

/** JSON would turn a promise, a `Map`, a `Response` or a stream into `{}` without a word. */
function refuseOpaque(_: string, value: unknown): unknown {
  const kind = (value as { [Symbol.toStringTag]?: string } | null | undefined)?.[Symbol.toStringTag];
  if (kind && typeof value === "object" && !Object.keys(value as object).length) {
    throw new TypeError(`it holds a ${kind}`);
  }
  return value;
}

/** Throws a `TypeError` that says why the value cannot travel. */
export function pack(value: unknown, { what, mostBytes }: { what: string; mostBytes: number }): Packed {
  let json: string;
  try {
    json = JSON.stringify(value, refuseOpaque) ?? "";
  } catch (cause) {
    throw new TypeError(`${what} cannot be written as JSON: ${(cause as Error).message}`, { cause });
  }
  if (isLongerThan(mostBytes, json))
    throw new TypeError(`${what} takes more than ${mostBytes} bytes as JSON`);
  return json;
}

export const unpack = (packed: Packed): unknown => (packed ? JSON.parse(packed) : undefined);
