import { MAX_RESULT_BYTES } from "../../core/once/result.js";
import type { BodyReader } from "./body.js";

/** A body as JSON. Text stays text, which is smaller and can be read in the database. */
export type StoredBody = { text: string } | { base64: string };

/** Reads a body to its end, or until it is too large to store. A lost lease stops it. */
export async function readBody(reader: BodyReader, signal: AbortSignal): Promise<StoredBody> {
  const cancel = (): Promise<void> => reader.cancel(signal.reason).catch(() => {});
  signal.addEventListener("abort", cancel);
  const chunks: BlobPart[] = [];
  let size = 0;
  try {
    // What was read past the limit makes the core refuse the answer, for this caller and for its repeats.
    while (size <= MAX_RESULT_BYTES && !signal.aborted) {
      const { done, value } = await reader.read();
      if (done) break;
      chunks.push(value);
      // A Node stream may give strings, none of which is shorter in bytes.
      size += value.byteLength ?? value.length;
    }
    signal.throwIfAborted();
  } finally {
    signal.removeEventListener("abort", cancel);
    await cancel();
  }
  return encode(new Uint8Array(await new Blob(chunks).arrayBuffer()));
}

function encode(bytes: Uint8Array): StoredBody {
  try {
    return { text: new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes) };
  } catch {
    return { base64: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
  }
}

export function decodeBody(body: StoredBody): string | Uint8Array<ArrayBuffer> {
  return "text" in body ? body.text : Uint8Array.from(atob(body.base64), (letter) => letter.charCodeAt(0));
}
