// Callers queue for an ordinary lock, each with an input. The one whose turn it is serves those behind it.
import { Attempt, type Context } from "../attempt.js";
import { namesOf, toPaths } from "../keys.js";
import { check, checkKeysToRead, checkNames, resolveSettings } from "../options.js";
import type { Ask, Ticket } from "../store/ticket.js";
import { KINDS, NOTE_LASTS } from "../store/wire.js";
import { digest } from "../text.js";
import { stopwatch } from "../time.js";
import type { BatchOptions, BatchWork, CallOptions } from "../types.js";
import { leaveUnlessServed, withdraw, withdrawInBackground } from "../wait/leave.js";
import { type Final, waitForTurn } from "../wait/turn.js";
import { follow, type News, outcomeUnknown } from "./follow.js";
import { batchError, copyInput, encodeOffer, openAnswer } from "./messages.js";
import { type Batch, serve } from "./serve.js";

const BATCH_OPTIONS = ["name", "key", "read", "maxSize", "ttl", "wait", "maxHold", "maxWaiters", "label"];
const DEFAULT_SIZE = 256;
/** Of the inputs and keys to read of one batch. Escaped, they still fit Upstash's 10 MB. */
const MOST_OFFER_BYTES = 3_000_000;
/** After this much silence the store may have forgotten that it took an input. The rest is room for the request. */
const LONGEST_SILENCE = NOTE_LASTS / 2;

type Reply = Awaited<ReturnType<Ticket["combine"]>> | { status: "forgotten" };
type Send = (ask: Ask, taker?: number) => Promise<Reply>;

/** Returns the function that asks for one input, which it offers until the store has it, and never after a long silence. */
function asker({ ticket, settings }: Attempt, { group, own }: Batch, maxSize: number): Send {
  let input: string | undefined = encodeOffer(own);
  let sinceHeard: (() => number) | undefined;
  return async (ask, taker) => {
    const sent = stopwatch();
    sinceHeard ??= sent;
    const silence = sinceHeard;
    const intent = silence() > LONGEST_SILENCE ? "leave" : ask.intent;
    const options = { group, maxSize, maxBytes: MOST_OFFER_BYTES, input, taker };
    const reply = await ticket.combine(settings, { ...ask, intent }, options);
    const isGone = reply.status === "busy" || reply.status === "orphaned";
    if (isGone && silence() > LONGEST_SILENCE) return { status: "forgotten" };
    if (reply.status === "queued") input = undefined;
    if (reply.status === "queued" || reply.status === "taken") sinceHeard = sent;
    return reply;
  };
}

/** Rejects with the signal's reason or `LockUnavailableError` only where the input will never reach the work. */
async function queue(attempt: Attempt, send: Send, maxSize: number): Promise<Final<Reply>> {
  try {
    return await attempt.reporting(() =>
      waitForTurn(attempt, { goal: "batch", send, servedTogether: maxSize }),
    );
  } catch (error) {
    if (!attempt.ticket.mayBeStored) throw error;
    const last = await leaveUnlessServed(attempt, send);
    if (last?.status === "busy" || last?.status === "ended") throw error;
    if (last?.status === "revoked") {
      // A forced release takes one key, and the ticket may have others.
      await withdraw(attempt);
      throw batchError(0, error);
    }
    if (last) return last as Final<Reply>;
    withdrawInBackground(attempt);
    throw outcomeUnknown("the lock store did not confirm that it left the queue", error);
  }
}

async function getAnswer(attempt: Attempt, batch: Batch, maxSize: number): Promise<string> {
  const send = asker(attempt, batch, maxSize);
  const reply = await queue(attempt, send, maxSize);
  if (reply.status === "busy") throw await attempt.reportBusy(reply);
  if (reply.status === "held") return serve(attempt, reply, batch);
  const askTaker = (taker: number) =>
    send({ intent: "leave", ttl: 0, echo: false, isFirst: false }, taker) as Promise<News>;
  return follow(attempt, { reply, roundTrip: reply.term.age() }, askTaker);
}

export function createBatch<Input, Result>(
  context: Context,
  options: BatchOptions<Input>,
  work: BatchWork<Input, Result>,
): (input: Input, options?: CallOptions) => Promise<Result> {
  checkNames(options, BATCH_OPTIONS);
  const { name, key, read = [], maxSize = DEFAULT_SIZE, ...shared } = options;
  check(name && typeof name === "string", "name", "a non-empty string");
  check(Number.isSafeInteger(maxSize) && maxSize > 0, "maxSize", "a positive integer");
  check(typeof work === "function", "work", "a function");
  resolveSettings(shared, context.defaults);
  if (typeof key !== "function") toPaths(key);
  if (typeof read !== "function") checkKeysToRead(read);

  return async (given, callOptions = {}) => {
    checkNames(callOptions, ["deadline", "signal"]);
    const input = copyInput(given) as Input;
    const paths = toPaths(typeof key === "function" ? key(input) : key);
    const lockOptions = { ...shared, ...callOptions, read: typeof read === "function" ? read(input) : read };
    const attempt = new Attempt(context, paths, resolveSettings(lockOptions, context.defaults), {
      tag: KINDS.batch,
    });
    const group = await digest([name, namesOf(paths)]);
    const batch = { group, own: { input, read: attempt.settings.read }, work: work as Batch["work"] };
    return openAnswer(await getAnswer(attempt, batch, maxSize)) as Result;
  };
}
