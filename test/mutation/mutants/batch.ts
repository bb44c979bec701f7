// Each breaks one safety check of `batch` or `transaction`.
import { inFile } from "./in-file.js";

export const BATCH_MUTANTS = [
  ...inFile("lua/batch/combine.lua", [
    {
      name: "a dead holder's late request offers its input again",
      find: " or isQueued and call.get(call.keys.granted)",
      put: "",
      tryFirst: "late-copies",
    },
    {
      name: "an input that was taken joins the queue again",
      find: " or Followers.takerOf(call.keys.taken, caller.owner)",
      put: "",
      tryFirst: "batch-delivery",
    },
    {
      name: "followers are told that a live holder is gone",
      find: "holder and Queue.findLease(paths, holder) and",
      put: "false and",
      tryFirst: "batch",
    },
    {
      name: "an answer that was collected gets no tombstone",
      find: "  Tombstone.write(caller, SERVED)\n",
      put: "",
      tryFirst: "batch-sizes",
    },
    {
      name: "a waiter who lost its place is not asked for its input",
      find: "isQueued and mayLackInput",
      put: "false",
      tryFirst: "batch-delivery",
    },
    {
      name: "a resent grant takes another batch",
      find: 'if outcome == "grantedBefore" then',
      put: "if false then",
      tryFirst: "batch-grant",
    },
  ]),
  ...inFile("lua/include/followers.lua", [
    {
      name: "a batch ignores maxSize",
      find: "  waiters[batch.maxSize] = nil\n",
      put: "",
      tryFirst: "batch",
    },
    {
      name: "followers stay in the queue",
      find: "    Waiters.remove(paths, batch.tag, taken)\n",
      put: "",
      tryFirst: "batch",
    },
    {
      name: "a holder takes along those who have far more time",
      find: "follower.deadline - call.now() <= batch.mostTimeLeft",
      put: "true",
      tryFirst: "batch-failures",
    },
    {
      name: "a holder who is short of time takes along those without a deadline",
      find: "follower.deadline > 0 and ",
      put: "",
      tryFirst: "batch-failures",
    },
  ]),
  ...inFile("src/core/batch/index.ts", [
    {
      name: "a plain batch is offered again",
      find: "!isRepeatable || !hadNoEffect",
      put: "!hadNoEffect",
      tryFirst: "batch-failures",
    },
    {
      name: "a transaction that may have been written is offered again",
      find: " && error.applied === 0",
      put: "",
      tryFirst: "transaction",
    },
    {
      name: "a transaction is never offered again",
      find: "MOST_OFFERS = 5",
      put: "MOST_OFFERS = 1",
      tryFirst: "transaction",
    },
    {
      name: "one name stands for two pieces of work",
      find: "  claimName(context, name, work);\n",
      put: "",
      tryFirst: "batch",
    },
    {
      name: "the work runs in its holder's async context",
      find: "inCurrentContext(server.serve)",
      put: "server.serve",
      tryFirst: "batch",
    },
  ]),
  ...inFile("src/core/batch/offer.ts", [
    {
      name: "an input is offered again after the store may have forgotten it",
      find: "LONGEST_SILENCE = REMEMBERED_FOR / 2",
      put: "LONGEST_SILENCE = Infinity",
      tryFirst: "batch-delivery",
    },
    {
      name: "an answer that a late resend has collected is thrown away",
      find: 'if (reply.status === "answered") answered = reply;',
      put: "",
      tryFirst: "slow-store",
    },
    {
      name: "a batch that lost one key by force keeps the others",
      find: "return withdraw(ticket, batchError(0, error));",
      put: "throw batchError(0, error);",
      tryFirst: "late-copies",
    },
    {
      name: "a call that could not leave the queue is told that it did",
      find: 'throw outcomeUnknown("the lock store did not confirm that it left the queue", error);',
      put: "throw error;",
      tryFirst: "batch-delivery",
    },
    {
      name: "a dead holder's followers are told that its work had no effect",
      find: 'batch.server.isRepeatable ? 0 : "unknown"',
      put: "0",
      tryFirst: "batch-failures",
    },
    {
      name: "a follower ignores its signal",
      find: "const { deadline, signal } = settings;",
      put: "const { deadline } = settings;\n  const signal = (settings.signal = undefined);",
      tryFirst: "batch-failures",
    },
  ]),
  ...inFile("src/core/batch/serve.ts", [
    {
      name: "followers get each other's results",
      find: "[ready[index] as Member, answer]",
      put: "[ready.at(-1 - index) as Member, answer]",
      tryFirst: "batch",
    },
    {
      name: "work that failed is said to have had no effect",
      find: "(mayBeWritten || !this.#batch.server.isRepeatable)",
      put: "mayBeWritten",
      tryFirst: "batch-failures",
    },
    {
      name: "a transaction that may have been written is said to have had no effect",
      find: "(mayBeWritten || !this.#batch.server.isRepeatable)",
      put: "!this.#batch.server.isRepeatable",
      tryFirst: "transaction",
    },
    {
      name: "the holder's caller gets the error of another's input",
      find: "const isOwn = this.#isAlone && ",
      put: "const isOwn = ",
      tryFirst: "batch-failures",
    },
    {
      name: "a refused command fails the first order",
      find: "(authors[position] ?? -1)",
      put: "0",
      tryFirst: "transaction",
    },
  ]),
  ...inFile("src/core/batch/server.ts", [
    {
      name: "the work can reorder its inputs",
      find: "Object.freeze(",
      put: "(",
      tryFirst: "batch",
    },
  ]),
  ...inFile("src/core/batch/transaction.ts", [
    {
      name: "an order does not see what those before it have set",
      find: "latest.get(key) ?? lease.value(key)",
      put: "lease.value(key)",
      tryFirst: "transaction",
    },
    {
      name: "an order that throws keeps its writes",
      find: "values: new Map(), writes: [] }",
      put: "values, writes }",
      tryFirst: "transaction",
    },
    {
      name: "a command may change a key that an input reads",
      find: "read === undefined,",
      put: "true,",
      tryFirst: "transaction",
    },
    {
      name: "work that awaits is accepted",
      find: "    refusePromise(result);\n",
      put: "",
      tryFirst: "transaction",
    },
    {
      name: "an order that is served again finds its input changed",
      find: "structuredClone(offer.input)",
      put: "offer.input",
      tryFirst: "transaction",
    },
  ]),
  ...inFile("src/core/lock/lease/prepare-commit.ts", [
    {
      name: "large results pass the request size",
      find: "MOST_ANSWER_BYTES = 4_000_000",
      put: "MOST_ANSWER_BYTES = Infinity",
      tryFirst: "batch-sizes",
    },
  ]),
];
