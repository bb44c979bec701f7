import { isHttpEvent } from "../shared/lambda-http.js";
import type { AnswerFormat } from "../shared/once/format.js";
import { httpStatusOf, markAsReplay, storeResult } from "../shared/once/http-result.js";
import { isResponse, readThrown } from "../shared/once/thrown.js";
import { webFormat } from "../shared/once/web-format.js";

const KIND = "value";

/** How `once` stores what a method returns: any value, or an HTTP answer in either form. */
export function methodFormat(args: readonly unknown[]): AnswerFormat<unknown> {
  const web = webFormat();
  return {
    kind: KIND,
    statusOf: (value) => (isResponse(value) ? value.status : httpStatusOf(value)),
    readThrown,
    record: (value, answers) =>
      isResponse(value)
        ? web.record(value, answers)
        : storeResult(value, (data) => answers.store(KIND, data)),
    replay: (stored) =>
      stored.kind === KIND
        ? { answer: markAsReplay(stored.data, args.find(isHttpEvent)) }
        : web.replay(stored),
  };
}
