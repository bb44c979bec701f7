// One caller, the leader, queues for an ordinary lock. The others follow: it serves their inputs when its turn comes.
import type { Context } from "../lock/context.js";
import { type Call, define } from "./define.js";
import { openAnswer } from "./messages.js";
import { offer } from "./offer.js";
import { batchServer } from "./server.js";
import type { BatchOptions, BatchWork } from "./types.js";

/** Many callers wait for a dead holder's lease to end. */
const DEFAULT_TTL = 5000;

export const createBatch = (
  context: Context,
  options: BatchOptions<unknown>,
  work: BatchWork<unknown, unknown>,
): Call =>
  define(context, options, work, {
    call: "batch",
    defaultTtl: DEFAULT_TTL,
    ownOptions: [],
    server: batchServer(work),
    submit: async (request) => openAnswer(await offer(context, request), request.own, request.report),
  });
