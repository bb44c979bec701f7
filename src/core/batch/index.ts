// Callers queue for an ordinary lock, each with an input. The one whose turn it is serves the others.
import type { Context } from "../context.js";
import { LockBatchError } from "../errors.js";
import { namesOf, toPaths } from "../keys.js";
import { check, checkKeysToRead, checkNames, resolveSettings } from "../options.js";
import { Report } from "../report.js";
import { Ticket } from "../store/ticket.js";
import { groupTag } from "../store/wire.js";
import { digest } from "../text.js";
import type { BatchCallOptions, BatchOptions, BatchWork, CallOptions, TransactionWork } from "../types.js";
import { inCurrentContext } from "./async-context.js";
import { copyInput, openAnswer } from "./messages.js";
import { offer } from "./offer.js";
import { batchServer, type Server } from "./server.js";
import { transactionServer } from "./transaction.js";

const BATCH_OPTIONS = ["name", "key", "read", "maxSize", "ttl", "wait", "maxHold", "maxWaiters", "label"];
const DEFAULT_SIZE = 256;
/** Many callers hang on one holder, so its death and its work are both bounded more tightly than a plain lock's. */
const DEFAULT_TTL = 5000;
const DEFAULT_MAX_HOLD = 30_000;
/** Well within the default `wait`, or those who queue behind a dead holder would all be told busy. */
const DEFAULT_TRANSACTION_TTL = 3000;
/** How often a transaction offers an input whose batches wrote nothing. */
const MOST_OFFERS = 5;

type Call<Input> = (input: Input, options?: BatchCallOptions) => Promise<unknown>;

/** Any holder serves any input of its name, so one name must stand for one piece of work. */
function claimName({ batches }: Context, name: string, work: { name: string }): void {
  // The text lets a handler define its batch anew for each request. Bound functions differ only in their names.
  const text = `${work.name} ${work}`;
  check(
    (batches.get(name) ?? text) === text,
    `The name ${JSON.stringify(name)}`,
    "used for one piece of work only",
  );
  batches.set(name, text);
}

function define<Input>(
  context: Context,
  options: BatchOptions<Input>,
  work: unknown,
  server: Server,
): Call<Input> {
  checkNames(options, BATCH_OPTIONS);
  const { name, key, read = [], maxSize = DEFAULT_SIZE, maxHold = DEFAULT_MAX_HOLD, ...shared } = options;
  check(name && typeof name === "string", "name", "a non-empty string");
  check(Number.isSafeInteger(maxSize) && maxSize > 0, "maxSize", "a positive integer");
  check(typeof work === "function", "work", "a function");
  const { isRepeatable } = server;
  const kind = isRepeatable ? "transaction" : "batch";
  const ttl = Math.min(context.defaults.ttl, isRepeatable ? DEFAULT_TRANSACTION_TTL : DEFAULT_TTL);
  const defaults = { ...context.defaults, ttl };
  resolveSettings({ ...shared, maxHold }, defaults);
  if (typeof key !== "function") toPaths(key);
  if (typeof read !== "function") checkKeysToRead(read);
  claimName(context, name, work);
  // The holder's context would tell the work of one caller's tenant or user for everybody's inputs.
  const boundServer = { isRepeatable, serve: inCurrentContext(server.serve) };

  // Most calls of a rush are for one item, and a digest is a large part of what a refused one costs.
  let latest: { keys: string; group: string } | undefined;

  async function call(given: Input, callOptions: CallOptions, report: Report): Promise<unknown> {
    const input = copyInput(given) as Input;
    report.keys = typeof key === "function" ? key(input) : key;
    const paths = toPaths(report.keys);
    const keysToRead = typeof read === "function" ? read(input) : read;
    const settings = resolveSettings({ ...shared, ...callOptions, maxHold, read: keysToRead }, defaults);
    const keys = namesOf(paths).join();
    const group = latest?.keys === keys ? latest.group : await digest([kind, name, namesOf(paths)]);
    latest = { keys, group };
    const batch = { group, own: { input, read: settings.read }, server: boundServer, report };

    for (let offers = 1; ; offers++) {
      try {
        const ticket = new Ticket(context, paths, settings, { tag: groupTag("batch", group) });
        return openAnswer(await offer(context, ticket, batch, maxSize));
      } catch (error) {
        const hadNoEffect = error instanceof LockBatchError && error.applied === 0;
        if (!isRepeatable || !hadNoEffect || offers === MOST_OFFERS) throw error;
      }
    }
  }

  return async (input, options = {}) => {
    const report = new Report(context, kind, undefined, { label: shared.label, signal: options?.signal });
    let end = (): void => {};
    const whole = report.whole(async () => {
      checkNames(options, ["deadline", "signal", "waitUntil"]);
      const { waitUntil, ...callOptions } = options;
      check(waitUntil === undefined || typeof waitUntil === "function", "waitUntil", "a function");
      // First, so that nothing has started if the platform refuses it.
      waitUntil?.(
        new Promise<void>((resolve) => {
          end = resolve;
        }),
      );
      return call(input, callOptions, report);
    });
    return whole.finally(() => end());
  };
}

export const createBatch = <Input>(
  context: Context,
  options: BatchOptions<Input>,
  work: BatchWork<Input, unknown>,
): Call<Input> => define(context, options, work, batchServer(work as BatchWork<unknown, unknown>));

export const createTransaction = <Input>(
  context: Context,
  options: BatchOptions<Input>,
  work: TransactionWork<Input, unknown>,
): Call<Input> =>
  define(context, options, work, transactionServer(work as TransactionWork<unknown, unknown>));
