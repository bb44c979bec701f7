// Each breaks one safety check of `batch` or `transaction`.
import { inFile } from "./in-file.js";

export const BATCH_MUTANTS = [
  ...inFile("lua/combine.lua", [
    {
      name: "a dead holder's late request offers its input again",
      find: ' or turn.queued and call.get(call.key("granted"))',
      put: "",
      tryFirst: "late-copies",
    },
    {
      name: "an input that was taken joins the queue again",
      find: " or Followers.takerOf(caller.owner)",
      put: "",
      tryFirst: "batch",
    },
    {
      name: "followers are told that a live holder is gone",
      find: "holder and Queue.findLease(paths, holder) and",
      put: "false and",
      tryFirst: "batch",
    },
  ]),
  ...inFile("lua/include/followers.lua", [
    {
      name: "a batch overtakes waiters on related keys",
      find: "stop and candidates[index].token > stop",
      put: "false",
      tryFirst: "batch",
    },
    {
      name: "a batch ignores maxSize",
      find: ' and count + 1 < call.number("maxSize")',
      put: "",
      tryFirst: "batch",
    },
    {
      name: "a resent grant takes another batch",
      find: "if not turn.isNewGrant then",
      put: "if false then",
      tryFirst: "batch",
    },
    {
      name: "followers stay in the queue",
      find: "    removeTickets(paths, holder, owners)\n",
      put: "",
      tryFirst: "batch",
    },
  ]),
  ...inFile("src/core/batch/index.ts", [
    {
      name: "an input is offered again after the store may have forgotten it",
      find: "LONGEST_SILENCE = NOTE_LASTS / 2",
      put: "LONGEST_SILENCE = Infinity",
      tryFirst: "batch",
    },
    {
      name: "a batch that lost one key by force keeps the others",
      find: "await withdraw(attempt);",
      put: "",
      tryFirst: "late-copies",
    },
    {
      name: "a call that could not leave the queue is told that it did",
      find: "if (!attempt.ticket.mayBeStored) throw error;",
      put: "throw error;",
      tryFirst: "batch",
    },
  ]),
  ...inFile("src/core/batch/serve.ts", [
    {
      name: "a batch that stopped on its signal is written",
      find: "this.#tenure.signal.throwIfAborted();",
      put: "",
      tryFirst: "batch",
    },
    {
      name: "followers get each other's results",
      find: "this.#deliver(writes, others)",
      put: "this.#deliver(writes, answers)",
      tryFirst: "batch",
    },
  ]),
  ...inFile("src/core/lease/step.ts", [
    {
      name: "large results pass the request size",
      find: "MOST_ANSWER_BYTES = 4_000_000",
      put: "MOST_ANSWER_BYTES = Infinity",
      tryFirst: "batch",
    },
  ]),
];
