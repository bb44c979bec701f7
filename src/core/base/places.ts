// Where the user's own values are in Redis: at a key, or in one field of a hash.
import { LockKeyError } from "./errors.js";
import { FIELD, type Field } from "./key-types.js";
import { atMostBytes } from "./keys.js";
import { isText } from "./text.js";

/** Upstash refuses a longer key. */
export const MOST_REDIS_KEY_BYTES = 32_768;

/** Without a `field` it is the whole key. */
export interface Place {
  key: string;
  field?: string;
}

/** These come from the event as often as the lock's key does, so they fail in the same way. */
function checkText(text: unknown, what: string, expected = "a string"): string {
  if (!isText(text)) throw new LockKeyError(`A ${what} must be ${expected}`);
  atMostBytes(MOST_REDIS_KEY_BYTES, text, `in a ${what}`);
  return text;
}

/**
 * One field of a Redis hash. It goes wherever a key to `read` goes.
 *
 * @example field("item:tea", "stock")
 */
export function field(key: string, name: string | number): Field {
  return {
    [FIELD]: true,
    key: checkText(key, "field's key"),
    name: checkText(
      Number.isSafeInteger(name) ? String(name) : name,
      "field's name",
      "a string or an integer",
    ),
  };
}

export const isField = (value: unknown): value is Field =>
  (value as Field | null | undefined)?.[FIELD] === true;

/** Does not check a key. */
export const toPlace = (readable: unknown): Place =>
  isField(readable) ? { key: readable.key, field: readable.name } : { key: readable as string };

export const toPlaceToRead = (readable: unknown): Place =>
  toPlace(isField(readable) ? readable : checkText(readable, "key to read", "a string, or field(key, name)"));

/** The same for the same place, and different for all others. */
export const idOf = ({ key, field }: Place): string => JSON.stringify([key, field]);

/** Whether a write of one can change the other. */
export const overlaps = (one: Place, other: Place): boolean =>
  one.key === other.key &&
  (one.field === other.field || one.field === undefined || other.field === undefined);

/** For a message, after "The". */
export const showPlace = ({ key, field }: Place): string =>
  field === undefined
    ? `key ${JSON.stringify(key)}`
    : `field ${JSON.stringify(field)} of ${JSON.stringify(key)}`;
