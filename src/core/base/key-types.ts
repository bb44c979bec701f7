// A symbol cannot arrive in JSON, so an event's own data never passes for a path.
export const PATH: unique symbol = Symbol.for("lockstile.path");

export interface Path {
  readonly [PATH]: true;
  readonly segments: readonly string[];
}

export type Key = string | number | Path;

/** One key, or several to take all at once. */
export type Keys = Key | readonly Key[];

export type Segments = readonly string[];

export const FIELD: unique symbol = Symbol.for("lockstile.field");

/** One field of a Redis hash, from `field()`. */
export interface Field {
  readonly [FIELD]: true;
  readonly key: string;
  readonly name: string;
}

/** What a call can `read`: a Redis string key, or a field of a hash. */
export type Readable = string | Field;
