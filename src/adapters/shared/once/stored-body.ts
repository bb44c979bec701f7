import { MAX_RESULT_BYTES } from "../../../core/once/result.js";
import { type BodyReader, sizeOf } from "../body.js";
import { decodeText } from "./content.js";
import type { AnswerStore } from "./format.js";

/** A body as JSON. Text stays text, which is smaller and can be read in the database. */
export type StoredBody = { text: string } | { base64: string };

/** A body that is too large to store, from its start, for the first caller. */
export interface Overflow {
  stream: ReadableStream;
}

/** Reads a body to its end. Past the limit, it leaves the rest unread. A lost lease stops it. */
export async function readBody(reader: BodyReader, answers: AnswerStore): Promise<StoredBody | Overflow> {
  const { signal } = answers;
  const cancel = (): Promise<void> => reader.cancel(signal.reason).catch(() => {});
  signal.addEventListener("abort", cancel);
  const chunks: BlobPart[] = [];
  try {
    for (let size = 0; size <= MAX_RESULT_BYTES; ) {
      signal.throwIfAborted();
      const { done, value } = await reader.read();
      signal.throwIfAborted();
      if (done) return encode(new Uint8Array(await new Blob(chunks).arrayBuffer()));
      chunks.push(value);
      size += sizeOf(value);
    }
    await answers.passOver();
    return { stream: resume(chunks, reader) };
  } catch (error) {
    await cancel();
    throw error;
  } finally {
    signal.removeEventListener("abort", cancel);
  }
}

function resume(chunks: BlobPart[], reader: BodyReader): ReadableStream {
  return new ReadableStream({
    start(controller) {
      for (const chunk of chunks) controller.enqueue(chunk);
    },
    async pull(controller) {
      const { done, value } = await reader.read();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: (reason) => reader.cancel(reason),
  });
}

function encode(bytes: Uint8Array): StoredBody {
  try {
    return { text: decodeText(bytes) };
  } catch {
    return { base64: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
  }
}

export function decodeBody(body: StoredBody): string | Uint8Array<ArrayBuffer> {
  return "text" in body ? body.text : Uint8Array.from(atob(body.base64), (letter) => letter.charCodeAt(0));
}
