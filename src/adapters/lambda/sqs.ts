import { LockUnavailableError } from "../../core/errors.js";
import { runHeld } from "../../core/hold.js";
import { type Segments, toPaths } from "../../core/keys.js";
import { check } from "../../core/options.js";
import type { Lease, Locks } from "../../core/types.js";
import { type LambdaContext, lastMoments, takeInLambda } from "../shared/invocation.js";
import { type AdapterOptions, type Always, type Claim, checkFunctions, claims } from "../shared/options.js";
import { KeyOrder, limiter } from "./turns.js";

/** The part of an SQS record that is read here. Annotate `key`'s parameter to get a fuller type. */
export interface SqsRecord {
  messageId: string;
  body: string;
  eventSourceARN?: string;
  attributes?: { MessageGroupId?: string | undefined; SequenceNumber?: string | undefined };
}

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

/** Standard queues have message groups too, for fairness, but no order within them. */
function fifoGroupOf({ eventSourceARN, attributes }: SqsRecord): string | undefined {
  const fifo = eventSourceARN?.endsWith(".fifo") || attributes?.SequenceNumber;
  return fifo ? `${eventSourceARN} ${attributes?.MessageGroupId}` : undefined;
}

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
  options: RecordLockOptions<Item, Context> & Always,
  handler: (record: Item, lease: Lease, context: Context) => unknown,
): BatchHandler<Item, Context>;
export function lockEachRecord<Item extends SqsRecord = SqsRecord, Context extends object = LambdaContext>(
  options: RecordLockOptions<Item, Context>,
  handler: (record: Item, lease: Lease | undefined, context: Context) => unknown,
): BatchHandler<Item, Context>;
export function lockEachRecord(
  {
    locks,
    concurrency = 10,
    reportBatchItemFailures: report = false,
    onError = report ? logFailure : undefined,
    ...options
  }: RecordLockOptions<SqsRecord, object>,
  handler: (record: SqsRecord, lease: Lease, context: object) => unknown,
): BatchHandler<SqsRecord, object> {
  check(typeof handler === "function", "handler", "a function");
  check(concurrency >= 1 && Math.floor(concurrency) === concurrency, "concurrency", "a positive integer");
  check(typeof report === "boolean", "reportBatchItemFailures", "a boolean");
  checkFunctions({ onError });
  const claimOf = claims(options);

  return async (event, context) => {
    const isBatch = event?.Records?.every?.((record) => typeof record?.messageId === "string");
    check(isBatch, "The event", "an SQS batch, with Records that have a messageId");
    context ??= {};
    const isLate = lastMoments(context);
    const inTurn = limiter(concurrency);
    const keys = new KeyOrder();
    const groups = new Map<string | undefined, Promise<boolean>>();
    const failures = new Map<SqsRecord, unknown>();

    // The last moments are kept for the answer. Without one, SQS sends the finished records again too.
    function checkTime(): void {
      if (isLate()) throw new LockUnavailableError("No time is left for this record");
    }

    async function run(record: SqsRecord, claim: Claim | undefined): Promise<void> {
      checkTime();
      const hold = claim && (await takeInLambda(locks, claim, context));
      const work = (): unknown => handler(record, hold?.lease as Lease, context);
      await (hold ? runHeld(hold, work) : work());
    }

    async function fail(record: SqsRecord, error: unknown): Promise<false> {
      failures.set(record, error);
      try {
        await onError?.(error, record);
      } catch {
        // A listener's fault must not end the batch under records that are still running.
      }
      return false;
    }

    /** Resolves once the record has its place in line. Its task never rejects, and says if it succeeded. */
    async function enqueue(record: SqsRecord, previous?: Promise<boolean>): Promise<[Promise<boolean>]> {
      let claim: Claim | undefined;
      let paths: Segments[];
      try {
        checkTime();
        claim = await claimOf([record, context]);
        paths = claim ? toPaths(claim.key) : [];
      } catch (error) {
        return [fail(record, error)];
      }
      const start = async (earlier: Promise<unknown>): Promise<boolean> => {
        try {
          await earlier;
          if ((await previous) === false) throw new Error("An earlier record of its message group failed");
          await inTurn(() => run(record, claim));
          return true;
        } catch (error) {
          return fail(record, error);
        }
      };
      return [keys.add(paths, start)];
    }

    const tasks: Promise<boolean>[] = [];
    for (const record of event.Records) {
      const group = fifoGroupOf(record);
      const [task] = await enqueue(record, groups.get(group));
      if (group) groups.set(group, task);
      tasks.push(task);
    }
    await Promise.all(tasks);

    const failed = event.Records.filter((record) => failures.has(record));
    if (failed.length && !report) {
      const errors = failed.map((record) => failures.get(record));
      const first = `${failed[0]?.messageId}: ${(errors[0] as Error | undefined)?.message}`;
      throw new AggregateError(errors, `${failed.length} of ${tasks.length} records failed, first ${first}`);
    }
    return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) };
  };
}
