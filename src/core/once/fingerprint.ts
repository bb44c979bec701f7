// The digest of a request's content, which is the same however its objects order their keys.
import { LockKeyError } from "../base/errors.js";
import { refuseOpaque } from "../base/json.js";
import { digest, digestBytes } from "../base/text.js";

const isBytes = (value: unknown): value is BufferSource =>
  ArrayBuffer.isView(value) || Object.prototype.toString.call(value) === "[object ArrayBuffer]";

/** Whichever realm made it. */
const isPlain = (value: object): boolean => !Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value);

/** JSON with its keys in order. Bytes are moved to `binaries`, and leave a word that no JSON has. */
export function toCanonicalText(given: unknown, binaries: BufferSource[]): string {
  if (isBytes(given)) return `bytes${binaries.push(given)}`;
  const { toJSON } = Object(given) as { toJSON?: unknown };
  const value = refuseOpaque("", typeof toJSON === "function" ? toJSON.call(given) : given);
  if (typeof value === "function" || typeof value === "symbol")
    throw new TypeError(`it holds a ${typeof value}`);
  if (Array.isArray(value))
    return `[${Array.from(value, (item) => toCanonicalText(item ?? null, binaries))}]`;
  if (typeof value !== "object" || !value)
    return typeof value === "string" ? JSON.stringify(value) : `${value}`;
  // An Error, a RegExp and an instance with private fields would all pass for `{}`.
  if (!isPlain(value) && !Object.keys(value).length)
    throw new TypeError(`it holds a ${value.constructor?.name} that shows no fields`);
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  fields.sort(([one], [other]) => (one < other ? -1 : 1));
  return `{${fields.map(([name, field]) => `${JSON.stringify(name)}:${toCanonicalText(field, binaries)}`)}}`;
}

/** Rejects with `LockKeyError` where two different values could pass for the same. */
export async function digestContent(content: unknown): Promise<string> {
  // Stored results have this digest for text. A number counts as its digits, and a body that is `null` as empty.
  if (typeof content === "string" || typeof content === "number" || content === null) {
    return digest(String(content ?? ""));
  }
  const binaries: BufferSource[] = [];
  let text: string;
  try {
    text = toCanonicalText(content, binaries);
  } catch (cause) {
    const why = cause instanceof RangeError ? "it is circular, or too deep" : (cause as Error).message;
    throw new LockKeyError(`The fingerprint cannot be compared: ${why}`, { cause });
  }
  return digest([text, ...(await Promise.all(binaries.map(digestBytes)))]);
}
