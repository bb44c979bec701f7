import { cutToBytes, isLongerThan } from "./text.js";

/** A value on its way through the store: its JSON, or nothing for `undefined`. */
export type Packed = string;

/** Enough of an error's message for another caller to tell the cause. */
const MOST_REASON_BYTES = 500;

export const reasonToPassOn = (error: unknown): string =>
  cutToBytes(MOST_REASON_BYTES, error instanceof Error ? error.message : String(error));

type Skipped = undefined | symbol | ((...args: never) => unknown);
/** `pack` refuses these, so a caller who gets one has the work's own. */
type Opaque = bigint | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown> | ArrayBuffer | Response | Blob;
type Item<Value> = Value extends Skipped ? null : Jsonified<Value>;

/** A value as JSON gives it back: a `Date` is a `string`, and methods are gone. */
export type Jsonified<Value> = unknown extends Value
  ? Value
  : Value extends { toJSON(): infer Json }
    ? Jsonified<Json>
    : // biome-ignore lint/suspicious/noConfusingVoidType: work may return nothing
      Value extends string | number | boolean | null | undefined | void | Opaque
      ? Value
      : Value extends Skipped
        ? undefined
        : Value extends ArrayBufferView
          ? Record<string, number>
          : Value extends readonly unknown[]
            ? { -readonly [Index in keyof Value]: Item<Value[Index]> }
            : {
                [Name in keyof Value as Name extends symbol
                  ? never
                  : Value[Name] extends undefined
                    ? Name
                    : Value[Name] extends Skipped
                      ? never
                      : Name]: Jsonified<Value[Name]>;
              };

/** JSON would turn a promise, a `Map`, a `Response` or a stream into `{}` without a word. */
export function refuseOpaque(_: string, value: unknown): unknown {
  const kind = (value as { [Symbol.toStringTag]?: string } | null | undefined)?.[Symbol.toStringTag];
  if (kind && typeof value === "object" && !Object.keys(value as object).length) {
    throw new TypeError(`it holds a ${kind}`);
  }
  return value;
}

/** Whichever realm made it. */
export const isError = (value: unknown): value is Error =>
  value instanceof Error ||
  (typeof value === "object" && Object.prototype.toString.call(value) === "[object Error]");

export interface Packing {
  what: string;
  mostBytes: number;
  /** Hears of a `NaN` or an `Infinity`, which JSON turns into `null`. */
  onNotFinite?(number: number): void;
}

/** Throws a `TypeError` that says why the value cannot travel. */
export function pack(value: unknown, { what, mostBytes, onNotFinite }: Packing): Packed {
  const errors = new Map<Error, object>();
  function replace(name: string, part: unknown): unknown {
    if (typeof part === "number" && !Number.isFinite(part)) onNotFinite?.(part);
    if (!isError(part)) return refuseOpaque(name, part);
    // JSON would leave out its name and message. One copy for each lets JSON find a circle.
    if (!errors.has(part)) errors.set(part, { ...part, name: part.name, message: part.message });
    return errors.get(part);
  }

  let json: string;
  try {
    json = JSON.stringify(value, replace) ?? "";
  } catch (cause) {
    throw new TypeError(`${what} cannot be written as JSON: ${(cause as Error).message}`, { cause });
  }
  if (isLongerThan(mostBytes, json))
    throw new TypeError(`${what} takes more than ${mostBytes} bytes as JSON`);
  return json;
}

export const unpack = (packed: Packed): unknown => (packed ? JSON.parse(packed) : undefined);
