import { type AnswerFormat, REPLAY_HEADER, type Thrown } from "./format.js";
import { decodeBody, type Overflow, readBody, type StoredBody } from "./stored-body.js";
import { isResponse, readThrown, redirectOf } from "./thrown.js";

interface Head {
  status: number;
  statusText: string;
  headers: [name: string, value: string][];
}

interface StoredResponse extends Head {
  body: StoredBody | null;
}

const KIND = "web";
const SWITCHING_PROTOCOLS = 101;

/**
 * How `once` stores a `Response`, or `null` where a platform lets a handler return nothing.
 * `inherited` headers, such as those of CORS, were set before the handler ran, and a repeat gets its own.
 */
export function webFormat(inherited?: Headers): AnswerFormat<Response> {
  return {
    kind: KIND,
    statusOf: (response) => response?.status,
    readThrown: readThrownResponse,

    async record(response, answers) {
      if (!response) return answers.store(KIND, null).then(() => response);
      const { status, statusText } = response;
      if (status === SWITCHING_PROTOCOLS) return response;

      // Read to the end whether or not the client is still there: one that left is about to try again.
      const body = response.body && (await readBody(response.body.getReader(), answers));
      // A body that has been read is not sent in chunks.
      const headers = [...response.headers].filter(([name]) => name !== "transfer-encoding");
      if (!body || !("stream" in body)) {
        // A cookie may be the first caller's session.
        const own = headers.filter(
          ([name, value]) => name !== "set-cookie" && inherited?.get(name) !== value,
        );
        await answers.store<StoredResponse>(KIND, { status, statusText, headers: own, body });
      }
      return rebuild({ status, statusText, headers }, body);
    },

    replay({ kind, data }) {
      if (kind !== KIND) return undefined;
      if (!data) return { answer: undefined as never };
      const { body, ...head } = data as StoredResponse;
      const answer = rebuild(head, body);
      for (const [name, value] of Object.entries(REPLAY_HEADER)) answer.headers.set(name, value);
      return { answer };
    },
  };
}

function readThrownResponse(error: unknown): Thrown<Response> | undefined {
  // The first caller's framework still needs the body.
  if (isResponse(error)) return { status: error.status, toAnswer: () => error.clone() };
  const redirect = redirectOf(error);
  if (!redirect) return readThrown(error);
  const { status, location } = redirect;
  return { status, toAnswer: () => new Response(null, { status, headers: { location } }) };
}

function rebuild(head: Head, body: StoredBody | Overflow | null): Response {
  const response = new Response(body && ("stream" in body ? body.stream : decodeBody(body)), head);
  // The constructor gives text a type.
  if (!head.headers.some(([name]) => name === "content-type")) response.headers.delete("content-type");
  return response;
}
