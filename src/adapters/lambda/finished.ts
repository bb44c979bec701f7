import { describeError } from "../../core/http-answer.js";
import type { Marks } from "../../core/marks.js";
import { resolveKeep } from "../../core/once/index.js";
import { marksOf } from "../../core/run.js";
import { functionOf } from "../shared/once/lambda-source.js";
import type { Consumer, SqsRecord } from "./batch.js";

/** How long a queue keeps a message by default. */
export const SQS_KEEP = "4d";

/** For each invocation's context, the consumers that have been given each message. */
const consumersSoFar = new WeakMap<object, Map<string, Consumer[]>>();

/** A throw makes SQS deliver the whole batch again. This remembers which of its records need not run then. */
export class FinishedRecords {
  readonly #marks: Marks;
  readonly #ids = new Map<SqsRecord, string>();

  constructor(consumer: Consumer, records: readonly SqsRecord[], context: object) {
    this.#marks = marksOf(consumer.locks, JSON.stringify([functionOf(context), records[0]?.eventSourceARN]));
    const seen = consumersSoFar.get(context) ?? new Map<string, Consumer[]>();
    consumersSoFar.set(context, seen);
    for (const record of records) {
      // One function may pass a message to several consumers. What the first has finished, the second has not.
      const consumers = [...new Set(seen.get(record.messageId)).add(consumer)];
      seen.set(record.messageId, consumers);
      this.#ids.set(record, `${consumers.indexOf(consumer)} ${record.messageId}`);
    }
  }

  /** The records that no earlier delivery has finished. Asks only about those that have been received before. */
  async unfinished(): Promise<SqsRecord[]> {
    const records = [...this.#ids.keys()];
    const repeats = records.filter(({ attributes }) => Number(attributes?.ApproximateReceiveCount) > 1);
    const found = await this.#marks.has(repeats.map((record) => this.#ids.get(record) as string));
    const finished = new Set(repeats.filter((_, at) => found[at]));
    return records.filter((record) => !finished.has(record));
  }

  /** Never rejects, so that the records' own errors are the ones thrown. */
  async markAllBut(failed: readonly SqsRecord[]): Promise<void> {
    const ids = new Map(this.#ids);
    for (const record of failed) ids.delete(record);
    await this.#marks.add([...ids.values()], resolveKeep(SQS_KEEP)).catch((error: unknown) => {
      console.error(
        `Lockstile could not mark ${ids.size} finished SQS records, which will run again:`,
        describeError(error),
      );
    });
  }
}
