// Each breaks one safety check in how the client asks, and what it makes of the reply.
import { inFile } from "./in-file.js";

export const CLIENT_MUTANTS = [
  ...inFile("src/core/lock/look.ts", [
    {
      name: "a descendant is described from another ticket's account",
      find: "account?.info.token === info.token",
      put: "account",
      tryFirst: "inspect-race",
    },
  ]),
  ...inFile("src/core/store/policies.ts", [
    {
      name: "a poll that gets no answer is repeated too late",
      find: "RESEND_TO_KEEP_PLACE = 750",
      put: "RESEND_TO_KEEP_PLACE = 2000",
      tryFirst: "slow-store",
    },
    {
      name: "a call outlasts its wait by two timeouts",
      find: "waitLeft() + timeout, 0)",
      put: "waitLeft() + 2 * timeout, 0)",
      tryFirst: "slow-store",
    },
  ]),
  ...inFile("src/core/lock/wait/pacer.ts", [
    {
      name: "a waiter's stream stays open",
      find: "stop(): void {\n    this.#hints.close();",
      put: "stop(): void {",
    },
  ]),
  ...inFile("src/core/lock/wait/wait.ts", [
    {
      name: "a cancelled waiter stays in the queue",
      find: "if (hasSentNothing) throw error;",
      put: "if (!waiting.withdraw) throw error;",
    },
  ]),
  ...inFile("src/core/lock/ticket.ts", [
    {
      name: "an unanswered acquire is forgotten",
      find: "this.#inDoubt = true;",
      put: "",
      tryFirst: "waiting",
    },
    {
      name: "a commit declares no keys",
      find: "declared: { written, ",
      put: "declared: { ",
      tryFirst: "atomic",
    },
  ]),
  ...inFile("src/core/store/request.ts", [
    {
      name: "a late reply does not count",
      find: "reply ??= received;",
      put: "if (number === Math.max(...triesOut)) reply ??= received;",
      tryFirst: "slow-store",
    },
    {
      name: "replies that waited through a block are not read",
      find: "if (left() < -LATE_TIMER)",
      put: "if (false)",
      tryFirst: "slow-store",
    },
  ]),
  ...inFile("src/core/store/store.ts", [
    {
      name: "one process opens any number of connections",
      find: "transport.multiplexed ? Infinity : sharedPlaces(count)",
      put: "Infinity",
      tryFirst: "crowds",
    },
  ]),
  ...inFile("src/core/store/outage.ts", [
    {
      name: "a silent store is sent every try",
      find: "MOST_UNANSWERED = 192",
      put: "MOST_UNANSWERED = Infinity",
      tryFirst: "slow-store",
    },
  ]),
  ...inFile("src/core/store/wire.ts", [
    {
      name: "two requests are alike",
      find: ", nonce: randomId()",
      put: "",
      tryFirst: "endings",
    },
  ]),
  ...inFile("src/core/lock/replies.ts", [
    {
      name: "bytes that are no text are read as text",
      find: "return isIntact ?",
      put: "return true ?",
      tryFirst: "reading",
    },
  ]),
  ...inFile("src/core/commit/command-keys.ts", [
    {
      name: "the later keys of JSON.MSET are missed",
      find: '"JSON.MSET", every(3)',
      put: '"JSON.MSET", first(1)',
      tryFirst: "atomic",
    },
  ]),
];
