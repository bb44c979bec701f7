import { isHttpEvent } from "../lambda-http.js";
import { readerOf, withBody } from "../lambda-stream.js";
import type { AnswerFormat } from "./format.js";
import { httpStatusOf, markAsReplay, storeResult } from "./http-result.js";
import { decodeBody, readBody, type StoredBody } from "./stored-body.js";
import { readThrown } from "./thrown.js";

interface StoredResult {
  /** Without its stream, if it had one. */
  result: unknown;
  streamed?: StoredBody | undefined;
}

const KIND = "lambda";

/** How `once` stores what a Lambda handler returns for this event. */
export function lambdaFormat(event: unknown): AnswerFormat<unknown> {
  return {
    kind: KIND,
    statusOf: httpStatusOf,
    // For any other event, an error's status is that of some service which the handler called.
    readThrown: (error) => (isHttpEvent(event) ? readThrown(error) : undefined),

    async record(answer, answers) {
      const reader = readerOf(answer);
      const streamed = reader && (await readBody(reader, answers));
      if (streamed && "stream" in streamed) return withBody(answer, streamed.stream);
      const store = async (result: unknown): Promise<unknown> =>
        (await answers.store<StoredResult>(KIND, { result, streamed })).result;
      return join({
        result: await storeResult(reader ? withBody(answer, undefined) : answer, store),
        streamed,
      });
    },

    replay: ({ kind, data }) =>
      kind === KIND ? { answer: markAsReplay(join(data as StoredResult), event) } : undefined,
  };
}

function join({ result, streamed }: StoredResult): unknown {
  if (!streamed) return result;
  const body = new Blob([decodeBody(streamed)]).stream();
  return result === undefined ? body : { ...result, body };
}
