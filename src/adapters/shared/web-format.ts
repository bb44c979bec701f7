import type { AnswerFormat } from "./enter.js";
import { invitesRetry } from "./http.js";
import { decodeBody, readBody, type StoredBody } from "./stored-body.js";

interface StoredResponse {
  status: number;
  statusText: string;
  headers: [name: string, value: string][];
  body: StoredBody | null;
}

/** A cookie may be the first caller's session, and a replay is not sent in chunks. */
const UNSTORED_HEADERS = ["set-cookie", "transfer-encoding"];

const SWITCHING_PROTOCOLS = 101;

/**
 * How `once` stores a `Response`, or `null` where a platform lets a handler return nothing.
 * `inherited` headers, such as those of CORS, were set before the handler ran, and a repeat gets its own.
 */
export function webFormat(inherited?: Headers): AnswerFormat<Response, StoredResponse | null> {
  return {
    kind: "web",

    async record(response, store, signal) {
      if (!response) return store(null).then(() => response);
      const { status, statusText, headers } = response;
      if (status === SWITCHING_PROTOCOLS || invitesRetry(status, [...headers.keys()])) return response;

      // Read to the end whether or not the client is still there: one that left is about to try again.
      const body = response.body && (await readBody(response.body.getReader(), signal));
      const own = [...headers].filter(
        ([name, value]) => !UNSTORED_HEADERS.includes(name) && inherited?.get(name) !== value,
      );
      await store({ status, statusText, headers: own, body });
      const all = [...headers].filter(([name]) => name !== "transfer-encoding");
      return rebuild({ status, statusText, headers: all, body });
    },

    replay: (stored) => (stored ? rebuild(stored) : (undefined as never)),
  };
}

function rebuild({ body, ...init }: StoredResponse): Response {
  const response = new Response(body && decodeBody(body), init);
  // The constructor gives text a type.
  if (!init.headers.some(([name]) => name === "content-type")) response.headers.delete("content-type");
  return response;
}
