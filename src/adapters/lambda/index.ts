export type { HttpAnswer } from "../../core/base/http-answer.js";
export { deadlineOf, type LambdaContext } from "../shared/lambda-context.js";
export type { SqsRecord } from "./batch.js";
export { lockEachRecord, type RecordLockOptions } from "./sqs.js";
export { type LambdaLockOptions, withLock } from "./with-lock.js";
