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
