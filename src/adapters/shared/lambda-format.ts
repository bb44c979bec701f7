import type { AnswerFormat } from "./enter.js";
import { invitesRetry } from "./http.js";
import { statusOf } from "./lambda-http.js";
import { readerOf, withBody } from "./lambda-stream.js";
import { decodeBody, readBody, type StoredBody } from "./stored-body.js";

interface StoredResult {
  /** Without its stream, if it had one. */
  result: unknown;
  streamed?: StoredBody | undefined;
}

interface HttpResult {
  statusCode: number;
  headers?: object | undefined;
  multiValueHeaders?: object | undefined;
  cookies?: unknown;
}

const isHttpResult = (result: unknown): result is HttpResult => statusOf(result) !== undefined;

/** How `once` stores what a Lambda handler returns. */
export const lambdaFormat: AnswerFormat<unknown, StoredResult> = {
  kind: "lambda",

  async record(result, store, signal) {
    if (isHttpResult(result)) {
      const headerNames = Object.keys({ ...result.headers, ...result.multiValueHeaders });
      if (invitesRetry(result.statusCode, headerNames)) return result;
    }
    const reader = readerOf(result);
    const streamed = reader && (await readBody(reader, signal));
    const plain = reader ? withBody(result, undefined) : result;
    if (!isHttpResult(plain)) return replay(await store({ result: plain, streamed }));

    const stored = await store({ result: withoutCookies(plain), streamed });
    // The first caller gets its cookies.
    const { body } = stored.result as { body?: unknown };
    return replay({ ...stored, result: "body" in plain ? { ...plain, body } : plain });
  },

  replay,
};

function replay({ result, streamed }: StoredResult): unknown {
  if (!streamed) return result;
  const body = new Blob([decodeBody(streamed)]).stream();
  return result === undefined ? body : { ...result, body };
}

/** A cookie may be the first caller's session. */
function withoutCookies(result: HttpResult): HttpResult {
  const strip = (headers: object | undefined): object | undefined =>
    headers && Object.fromEntries(Object.entries(headers).filter(([name]) => !/^set-cookie$/i.test(name)));
  const { headers, multiValueHeaders } = result;
  return {
    ...result,
    headers: strip(headers),
    multiValueHeaders: strip(multiValueHeaders),
    cookies: undefined,
  };
}
