import { LockUnavailableError } from "../../core/base/errors.js";
import type { Segments } from "../../core/base/key-types.js";
import { toPaths } from "../../core/base/keys.js";
import { Limiter } from "../../core/base/limiter.js";
import { workAndEnd } from "../../core/lock/run.js";
import type { Lease, Locks } from "../../core/types.js";
import type { Admission } from "../shared/admission.js";
import type { Claim, ClaimOf } from "../shared/claim.js";
import { enter, reportRefusal } from "../shared/enter.js";
import { inLambda, lastMoments } from "../shared/lambda-context.js";
import type { AnswerFormat } from "../shared/once/format.js";
import { functionOf, messageContent } from "../shared/once/lambda-source.js";
import type { Source } from "../shared/once/options.js";
import { KeyOrder } from "./key-order.js";
import { Refusals } from "./refusals.js";

/** The part of an SQS record that is read here. Annotate `key`'s parameter to get a fuller type. */
export interface SqsRecord {
  messageId: string;
  body: string;
  eventSourceARN?: string;
  attributes?: {
    MessageGroupId?: string | undefined;
    SequenceNumber?: string | undefined;
    ApproximateReceiveCount?: string | undefined;
  };
}

/** What is the same for every batch. */
export interface Consumer {
  locks: Locks;
  once: boolean;
  claimOf: ClaimOf<[SqsRecord, object], unknown>;
  handler(record: SqsRecord, lease: Lease | undefined, context: object): unknown;
  concurrency: number;
  onError: ((error: unknown, record: SqsRecord) => unknown) | undefined;
}

export interface RecordFailure {
  record: SqsRecord;
  error: unknown;
}

/** A record that has its place in line. Wrapped, so that awaiting the place does not await the work. */
interface Task {
  /** Never rejects. */
  succeeded: Promise<boolean>;
}

/** Nobody reads what a record's handler returns, so `once` stores only that it has run. */
const doneFormat: AnswerFormat<unknown> = {
  kind: "record",
  statusOf: () => undefined,
  readThrown: () => undefined,
  record: (_result, answers) => answers.store("record", null),
  replay: ({ kind }) => (kind === "record" ? { answer: undefined } : undefined),
};

const sourceOf = ({ eventSourceARN, body }: SqsRecord, context: object): Source => ({
  origin: JSON.stringify([functionOf(context), eventSourceARN]),
  content: (read) => messageContent(body, read),
});

/** The records of one invocation. */
export class SqsBatch {
  /** `once` knows a record by the id that SQS gave it, which a redrive replaces. */
  usesMessageIds = false;

  readonly #consumer: Consumer;
  readonly #context: object;
  readonly #isLate: () => boolean;
  readonly #limiter: Limiter;
  readonly #keyOrder = new KeyOrder();
  readonly #refusals = new Refusals();
  readonly #errors = new Map<SqsRecord, unknown>();
  /** Records that got as far as their lock, which reports how they end, or that need none. */
  readonly #started = new Set<SqsRecord>();

  constructor(consumer: Consumer, context: object) {
    this.#consumer = consumer;
    this.#context = context;
    this.#isLate = lastMoments(context);
    this.#limiter = new Limiter(consumer.concurrency);
  }

  /** Resolves once every record has ended, to the failures in the batch's order. */
  async run(records: readonly SqsRecord[]): Promise<RecordFailure[]> {
    const tasks: Task[] = [];
    const lastOfGroup = new Map<string | undefined, Task>();
    for (const record of records) {
      const group = fifoGroupOf(record);
      const task = await this.#enqueue(record, lastOfGroup.get(group));
      if (group) lastOfGroup.set(group, task);
      tasks.push(task);
    }
    await Promise.all(tasks.map(({ succeeded }) => succeeded));
    const failed = records.filter((record) => this.#errors.has(record));
    return failed.map((record) => ({ record, error: this.#errors.get(record) }));
  }

  async #enqueue(record: SqsRecord, previousInGroup: Task | undefined): Promise<Task> {
    let claim: Claim | undefined;
    let paths: Segments[];
    try {
      this.#checkTime();
      claim = await this.#consumer.claimOf([record, this.#context], () => sourceOf(record, this.#context));
      this.usesMessageIds ||= claim?.once?.id === record.messageId;
      paths = claim ? toPaths(claim.key) : [];
    } catch (error) {
      return { succeeded: this.#fail(record, error) };
    }
    const succeeded = this.#keyOrder.add(paths, async (earlierOnItsKeys) => {
      try {
        await earlierOnItsKeys;
        if ((await previousInGroup?.succeeded) === false) {
          throw new Error("An earlier record of its message group failed");
        }
        await this.#limiter.run(() => this.#handle(record, claim, paths));
        return true;
      } catch (error) {
        return this.#fail(record, error);
      }
    });
    return { succeeded };
  }

  async #handle(record: SqsRecord, claim: Claim | undefined, paths: Segments[]): Promise<void> {
    this.#checkTime();
    const { handler } = this.#consumer;
    if (!claim) {
      this.#started.add(record);
      await handler(record, undefined, this.#context);
      return;
    }
    const entry = await this.#enter(record, claim, paths);
    if (!entry.run) return;
    await workAndEnd(entry.run, (lease) => entry.record(() => handler(record, lease, this.#context)));
  }

  async #enter(record: SqsRecord, claim: Claim, paths: Segments[]): Promise<Admission<unknown>> {
    this.#refusals.throwIfBlocked(paths);
    const timed = inLambda(claim, this.#context);
    this.#started.add(record);
    try {
      return await enter(this.#consumer.locks, timed, doneFormat);
    } catch (error) {
      this.#refusals.add(paths, error);
      throw error;
    }
  }

  /** The last moments are kept for the answer. Without one, SQS sends the finished records again too. */
  #checkTime(): void {
    if (this.#isLate()) throw new LockUnavailableError("No time is left for this record");
  }

  async #fail(record: SqsRecord, error: unknown): Promise<false> {
    this.#errors.set(record, error);
    if (!this.#started.has(record)) reportRefusal(this.#consumer, error);
    try {
      await this.#consumer.onError?.(error, record);
    } catch {
      // A listener's fault must not end the batch under records that are still running.
    }
    return false;
  }
}

/** Standard queues have message groups too, for fairness, but no order within them. */
function fifoGroupOf({ eventSourceARN, attributes }: SqsRecord): string | undefined {
  const fifo = eventSourceARN?.endsWith(".fifo") || attributes?.SequenceNumber;
  return fifo ? `${eventSourceARN} ${attributes?.MessageGroupId}` : undefined;
}
