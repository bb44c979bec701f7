// A request's content, without what differs between a request and its repeat.

/** JSON.parse would round such a number, and two different ones could then pass for the same. */
const LONG_NUMBER = /[\d.]{16}/;

/** The value of JSON text, whose fields may then come in any order. Any other text stands for itself. */
export function textContent(text: string): { json: unknown } | { text: string } {
  try {
    return LONG_NUMBER.test(text) ? { text } : { json: JSON.parse(text) };
  } catch {
    return { text };
  }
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
export async function bodyContent(body: unknown, contentType: string | null | undefined): Promise<unknown> {
  if (body === undefined || body === null) return textContent("");
  if (typeof body !== "string" && !(body instanceof Uint8Array)) return { json: body };
  try {
    // A client draws a new boundary each time that it sends a form.
    if (isMultipart(contentType)) {
      const headers = { "Content-Type": String(contentType) };
      return await formContent(await new Response(body as BodyInit, { headers }).formData());
    }
    return textContent(typeof body === "string" ? body : decodeText(body));
  } catch {
    return body;
  }
}

/** Throws where the bytes are not UTF-8. */
export const decodeText = (bytes: Uint8Array): string =>
  new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);

export const unreadableBody = (why: string): TypeError =>
  new TypeError(`once cannot compare the request's body: ${why}. Give once a fingerprint, or false for none`);
