// A batch whose work has no effect but its writes, so that an input can be offered again until those have landed.

import { LockBatchError, LockBusyError } from "../base/errors.js";
import { toKey } from "../base/keys.js";
import { sleep, stopwatch } from "../base/time.js";
import { type Call, define } from "../batch/define.js";
import { KEEPS_CHANGING, openAnswer } from "../batch/messages.js";
import { offer, type Request } from "../batch/offer.js";
import type { Context } from "../lock/context.js";
import { allowedWait } from "../lock/wait/limits.js";
import { defineOnce } from "./once.js";
import { transactionServer } from "./server.js";
import type { TransactionOptions, TransactionWork } from "./types.js";

/** Well within the default `wait`, or those who queue behind a dead holder would all be told busy. */
const DEFAULT_TTL = 3000;
/** So many of an input's batches may fail. */
const MOST_FAILURES = 5;
/** After so many it may be this input that kills its holders, so it is kept from all other callers. */
const FAILURES_BEFORE_ALONE = 2;
/** The pause before an input whose values changed is offered again. It is random, so that rivals fall out of step. */
const PAUSE = { first: 50, longest: 500 };

const CHANGING = "The values that this call reads keep changing, and its wait is over";

async function offerUntilServed(context: Context, request: Request): Promise<unknown> {
  const { settings, paths, own, report } = request;
  const waited = stopwatch();
  const wait = allowedWait(settings, {});
  let [failures, returns] = [0, 0];

  for (let nextWait = settings.wait; ; ) {
    const maxSize = failures < FAILURES_BEFORE_ALONE ? request.maxSize : 1;
    try {
      const answer = await offer(context, { ...request, maxSize, settings: { ...settings, wait: nextWait } });
      if (answer !== KEEPS_CHANGING) return openAnswer(answer, own, report);
    } catch (error) {
      if (returns && error instanceof LockBusyError) throw new LockBusyError(CHANGING, error);
      const hadNoEffect = error instanceof LockBatchError && error.applied === 0;
      if (!hadNoEffect || ++failures === MOST_FAILURES) throw error;
      nextWait = settings.wait;
      continue;
    }

    const pause = (0.5 + Math.random() / 2) * Math.min(PAUSE.first * 2 ** returns++, PAUSE.longest);
    nextWait = Math.floor(wait - waited() - pause);
    if (nextWait <= 0) throw new LockBusyError(CHANGING, { keys: paths.map(toKey) });
    await sleep(pause, { signal: settings.signal });
  }
}

export function createTransaction(
  context: Context,
  options: TransactionOptions<unknown>,
  work: TransactionWork<unknown, unknown>,
): Call {
  const identify = defineOnce(context.store.layout, Object(options));
  return define(context, options, work, {
    call: "transaction",
    defaultTtl: DEFAULT_TTL,
    ownOptions: ["once"],
    server: transactionServer(work),
    async submit(request) {
      const once = await identify?.(request.own.input, request.paths);
      return offerUntilServed(context, { ...request, own: { ...request.own, once } });
    },
  });
}
