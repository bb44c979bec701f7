// A request's content, without what differs between a request and its repeat.
import type { Awaitable } from "../options.js";
import { parseExactly } from "./exact-json.js";

/** Gives the value of JSON text, whose fields may then come in any order. Any other text stands for itself. */
export type ReadText = (text: string) => { json: unknown } | { text: string };

/** Release 0.3 left JSON with such a run as text, in a number or not. */
const RUN_OF_DIGITS = /[\d.]{16}/;

const readAsEarlier: ReadText = (text) => {
  try {
    return RUN_OF_DIGITS.test(text) ? { text } : { json: JSON.parse(text) };
  } catch {
    return { text };
  }
};

/** The default fingerprint, and where it differs, the one that release 0.3 has stored for the same content. */
export async function fingerprintsOf(
  content: (read: ReadText) => Awaitable<unknown>,
): Promise<{ fingerprint: unknown; earlierFingerprint: unknown }> {
  let differs = false;
  const exact = await content((text) => {
    try {
      const { json, hasLongNumber } = parseExactly(text);
      differs ||= hasLongNumber || RUN_OF_DIGITS.test(text);
      return { json };
    } catch {
      return { text };
    }
  });
  return { fingerprint: [exact], earlierFingerprint: differs ? [await content(readAsEarlier)] : undefined };
}

export function formContent(form: FormData): Promise<unknown> {
  const fields = Array.from(form, async ([field, value]) =>
    typeof value === "string" ? [field, value] : [field, value.name, value.type, await value.arrayBuffer()],
  );
  return Promise.all(fields);
}

export const isMultipart = (contentType: unknown): boolean =>
  /^multipart\/form-data/i.test(String(contentType));

/** A body as text, as bytes, or as a parser has left it. */
export async function bodyContent(
  body: unknown,
  contentType: string | null | undefined,
  read: ReadText,
): Promise<unknown> {
  if (body === undefined || body === null) return read("");
  if (typeof body !== "string" && !(body instanceof Uint8Array)) return { json: body };
  try {
    // A client draws a new boundary each time that it sends a form.
    if (isMultipart(contentType)) {
      const headers = { "Content-Type": String(contentType) };
      return await formContent(await new Response(body as BodyInit, { headers }).formData());
    }
    return read(typeof body === "string" ? body : decodeText(body));
  } catch {
    return body;
  }
}

/** Throws where the bytes are not UTF-8. */
export const decodeText = (bytes: Uint8Array): string =>
  new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);

export const unreadableBody = (why: string): TypeError =>
  new TypeError(`once cannot compare the request's body: ${why}. Give once a fingerprint, or false for none`);
