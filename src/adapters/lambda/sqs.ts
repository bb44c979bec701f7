import { describeError } from "../../core/http-answer.js";
import { check, checkNames } from "../../core/options.js";
import { internalsOf } from "../../core/run.js";
import type { Lease, Locks } from "../../core/types.js";
import { claims } from "../shared/claim.js";
import type { LambdaContext } from "../shared/lambda-context.js";
import type { LeaseUnderOnce, WithOnce } from "../shared/once/options.js";
import {
  ADAPTER_OPTIONS,
  type AdapterOptions,
  type Always,
  checkFunctions,
  checkHandler,
} from "../shared/options.js";
import { SqsBatch, type SqsRecord } from "./batch.js";
import { FinishedRecords, SQS_KEEP } from "./finished.js";

const SQS_OPTIONS = [...ADAPTER_OPTIONS, "concurrency", "reportBatchItemFailures", "onError"];

/** The size of a batch on SQS's defaults. */
const DEFAULT_CONCURRENCY = 10;

export interface RecordLockOptions<Item = SqsRecord, Context = LambdaContext>
  extends AdapterOptions<[record: Item, context: Context]> {
  locks: Locks;
  /** How many records may wait for a lock or run at one time. Default 10. */
  concurrency?: number | undefined;
  /** Return `batchItemFailures` instead of throwing. SQS drops them unless the mapping has this enabled too. */
  reportBatchItemFailures?: boolean | undefined;
  /** Hears why a record failed. By default, failures that are reported and not thrown go to `console.error`. */
  onError?: ((error: unknown, record: Item) => unknown) | undefined;
}

type BatchHandler<Item, Context> = (
  event: { Records: readonly Item[] },
  context: Context,
) => Promise<{ batchItemFailures: { itemIdentifier: string }[] }>;

const logFailure = (error: unknown, { messageId }: SqsRecord): void =>
  console.error(`SQS record ${messageId} failed:`, error);

/**
 * An SQS handler with one lock per record: in order within a key, concurrent across keys.
 * A record is acknowledged only if its handler ran to the end.
 *
 * @example
 * export const handler = lockEachRecord({ locks, key: (record) => JSON.parse(record.body).sku }, (record, lease) =>
 *   sell(JSON.parse(record.body), lease),
 * );
 */
export function lockEachRecord<Item extends SqsRecord = SqsRecord, Context extends object = LambdaContext>(
  options: RecordLockOptions<Item, Context> & Always & WithOnce,
  handler: (record: Item, lease: LeaseUnderOnce, context: Context) => unknown,
): BatchHandler<Item, Context>;
export function lockEachRecord<Item extends SqsRecord = SqsRecord, Context extends object = LambdaContext>(
  options: RecordLockOptions<Item, Context> & WithOnce,
  handler: (record: Item, lease: LeaseUnderOnce | undefined, context: Context) => unknown,
): BatchHandler<Item, Context>;
export function lockEachRecord<Item extends SqsRecord = SqsRecord, Context extends object = LambdaContext>(
  options: RecordLockOptions<Item, Context> & Always,
  handler: (record: Item, lease: Lease, context: Context) => unknown,
): BatchHandler<Item, Context>;
export function lockEachRecord<Item extends SqsRecord = SqsRecord, Context extends object = LambdaContext>(
  options: RecordLockOptions<Item, Context>,
  handler: (record: Item, lease: Lease | undefined, context: Context) => unknown,
): BatchHandler<Item, Context>;
export function lockEachRecord(
  options: RecordLockOptions<SqsRecord, object>,
  handler: (record: SqsRecord, lease: never, context: object) => unknown,
): BatchHandler<SqsRecord, object> {
  checkNames(options, SQS_OPTIONS);
  const {
    locks,
    concurrency = DEFAULT_CONCURRENCY,
    reportBatchItemFailures: reports = false,
    onError = reports ? logFailure : undefined,
    ...shared
  } = options;
  internalsOf(locks);
  checkHandler(handler);
  check(concurrency >= 1 && Math.floor(concurrency) === concurrency, "concurrency", "a positive integer");
  check(typeof reports === "boolean", "reportBatchItemFailures", "a boolean");
  checkFunctions({ onError });
  const consumer = {
    locks,
    once: Boolean(shared.once),
    claimOf: claims(shared, { keep: SQS_KEEP }),
    handler,
    concurrency,
    onError,
  };
  // SQS does not deliver a reported success again, and `once` knows the records that it has run.
  const marksFinished = !reports && (!shared.once || shared.when);

  return async (event, given) => {
    const isBatch = event?.Records?.every?.((record) => typeof record?.messageId === "string");
    check(isBatch, "The event", "an SQS batch, with Records that have a messageId");
    const context = given ?? {};
    const finished = marksFinished ? new FinishedRecords(consumer, event.Records, context) : undefined;
    const failures = await new SqsBatch(consumer, context).run(
      (await finished?.unfinished()) ?? event.Records,
    );

    const [first] = failures;
    if (first && !reports) {
      await finished?.markAllBut(failures.map(({ record }) => record));
      const count = `${failures.length} of ${event.Records.length} records failed`;
      throw new AggregateError(
        failures.map(({ error }) => error),
        `${count}, first ${first.record.messageId}: ${describeError(first.error)}`,
      );
    }
    return { batchItemFailures: failures.map(({ record }) => ({ itemIdentifier: record.messageId })) };
  };
}
