import { describeError } from "../../core/base/http-answer.js";
import { check, checkNames } from "../../core/base/options.js";
import { internalsOf } from "../../core/internals.js";
import type { Lease, Locks } from "../../core/types.js";
import { claims } from "../shared/claim.js";
import type { LambdaContext } from "../shared/lambda-context.js";
import type { LeaseUnderOnce, OnceDefaults, WithOnce } from "../shared/once/options.js";
import {
  ADAPTER_OPTIONS,
  type AdapterOptions,
  type Always,
  checkFunctions,
  checkHandler,
} from "../shared/options.js";
import { SqsBatch, type SqsRecord } from "./batch.js";

const SQS_OPTIONS = [...ADAPTER_OPTIONS, "concurrency", "reportBatchItemFailures", "onError"];

/** The size of a batch on SQS's defaults. */
const DEFAULT_CONCURRENCY = 10;

const ID_IN_BODY = "id: (record) => JSON.parse(record.body).id";

/** A dead-letter queue keeps a message for up to 14 days, and a redrive may come on the last. */
const ONCE_DEFAULTS: OnceDefaults = { keep: "14d", example: ID_IN_BODY };

const REPORTING_NEEDS_MAPPING =
  "which loses the failed messages unless the event source mapping has ReportBatchItemFailures too";

const REDRIVE_REPEATS =
  ". A redrive from the dead-letter queue gives new message ids, and would run the good records again. " +
  `Write once: { ${ID_IN_BODY} }`;

interface CommonOptions<Item, Context> extends AdapterOptions<[record: Item, context: Context]> {
  locks: Locks;
  /** How many records may wait for a lock or run at one time. Default 10. */
  concurrency?: number | undefined;
  /** Return `batchItemFailures` instead of throwing. SQS drops them unless the mapping has this enabled too. */
  reportBatchItemFailures?: boolean | undefined;
  /** Hears why a record failed. By default, failures that are reported and not thrown go to `console.error`. */
  onError?: ((error: unknown, record: Item) => unknown) | undefined;
}

/** One bad record must not make the good ones run again: either `once` skips them all, or SQS does not resend them. */
export type RecordLockOptions<Item = SqsRecord, Context = LambdaContext> = CommonOptions<Item, Context> &
  ({ reportBatchItemFailures: true } | (WithOnce & Always));

type BatchHandler<Item, Context> = (
  event: { Records: readonly Item[] },
  context: Context,
) => Promise<{ batchItemFailures: { itemIdentifier: string }[] }>;

const logFailure = (error: unknown, { messageId }: SqsRecord): void =>
  console.error(`SQS record ${messageId} failed:`, error);

/** For a handler that fails its batch by throwing. */
function checkResendIsSafe({ once, when }: { once?: unknown; when?: unknown }): void {
  if (!once) {
    throw new TypeError(
      "One bad record makes SQS resend the good ones, and lockEachRecord would run them again. " +
        `Write once: { ${ID_IN_BODY} }. Or write reportBatchItemFailures: true, ${REPORTING_NEEDS_MAPPING}`,
    );
  }
  if (when) {
    throw new TypeError(
      "One bad record makes SQS resend the good ones, and once does not know those that when lets through. " +
        `Leave out when. Or write reportBatchItemFailures: true, ${REPORTING_NEEDS_MAPPING}`,
    );
  }
}

/**
 * An SQS handler with one lock per record: in order within a key, concurrent across keys.
 * A record is acknowledged only if its handler ran to the end.
 *
 * @example
 * export const handler = lockEachRecord(
 *   { locks, key: (record) => JSON.parse(record.body).sku, once: { id: (record) => JSON.parse(record.body).id } },
 *   (record, lease) => sell(JSON.parse(record.body), lease),
 * );
 */
export function lockEachRecord<Item extends SqsRecord = SqsRecord, Context extends object = LambdaContext>(
  options: CommonOptions<Item, Context> & Always & WithOnce,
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
  options: CommonOptions<SqsRecord, object>,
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
    claimOf: claims(shared, ONCE_DEFAULTS),
    handler,
    concurrency,
    onError,
  };
  if (!reports) checkResendIsSafe(shared);

  return async (event, context) => {
    const isBatch = event?.Records?.every?.((record) => typeof record?.messageId === "string");
    check(isBatch, "The event", "an SQS batch, with Records that have a messageId");
    const batch = new SqsBatch(consumer, context ?? {});
    const failures = await batch.run(event.Records);

    const [first] = failures;
    if (first && !reports) {
      const count = `${failures.length} of ${event.Records.length} records failed`;
      const advice = batch.usesMessageIds && failures.length < event.Records.length ? REDRIVE_REPEATS : "";
      throw new AggregateError(
        failures.map(({ error }) => error),
        `${count}, first ${first.record.messageId}: ${describeError(first.error)}${advice}`,
      );
    }
    return { batchItemFailures: failures.map(({ record }) => ({ itemIdentifier: record.messageId })) };
  };
}
