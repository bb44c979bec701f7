export const byteLength = (text: string): number => new TextEncoder().encode(text).length;

/** Spares encoding a text that is plainly too long or short: a UTF-16 unit takes one to three bytes. */
export const isLongerThan = (bytes: number, text: string): boolean =>
  text.length > bytes || (3 * text.length > bytes && byteLength(text) > bytes);

/** Never cuts a character in half. */
export const cutToBytes = (bytes: number, text: string): string =>
  text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);

/** Half a surrogate pair has no UTF-8 form, so the store would keep something else. */
export const isText = (value: unknown): value is string =>
  typeof value === "string" && !/\p{Cs}/u.test(value);

/** 96 random bits, in lower-case letters and digits. */
export const randomId = (): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(3)), (word) => word.toString(36)).join("");

export const digest = (value: unknown): Promise<string> =>
  digestBytes(new TextEncoder().encode(JSON.stringify(value)));

/** 128 bits of the SHA-256, in hexadecimal. */
export async function digestBytes(bytes: BufferSource): Promise<string> {
  const hash = await crypto.subtle.digest("SHA-256", bytes);
  return Array.from(new Uint8Array(hash, 0, 16), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
