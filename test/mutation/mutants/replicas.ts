// Each lets a caller act on a reply that no replica has.
import { inFile } from "./in-file.js";

export const REPLICA_MUTANTS = [
  ...inFile("src/core/store/replicas.ts", [
    {
      name: "confirmation: a reply that came without a WAIT counts",
      find: 'return isNeeded ? "unasked" : "counts";',
      put: 'return "counts";',
    },
    {
      name: "confirmation: a slow replica gets no longer",
      find: "isSlow ? this.#slow : this.#usual",
      put: "this.#usual",
      tryFirst: "slow-replica",
    },
  ]),
  ...inFile("src/core/store/replica-watch.ts", [
    {
      name: "confirmation: a short WAIT confirms",
      find: '"number" && answer >= replicas',
      put: '"number"',
    },
    {
      name: "confirmation: a replica is given up at its first silence",
      find: "saysNone && finding.silence - outcome.took >= HOLD_BACK",
      put: "saysNone",
      tryFirst: "hold-back",
    },
    {
      name: "confirmation: an answer that was held up ends the hold-back",
      find: "finding.silence - outcome.took >=",
      put: "finding.silence >=",
      tryFirst: "hold-back",
    },
    ...[
      {
        name: "confirmation: a look that a freeze held up gives the replica up",
        find: "if (took > ms + HELD_UP) return;",
        put: "",
      },
      {
        name: "confirmation: a cold process takes a slow replica for none",
        find: "if (isThere(outcome.noteLeft))",
        put: "if (false)",
      },
      {
        name: "confirmation: the note lapses though the replica is only slow",
        find: "        this.#send(primary, NOTE.write);",
        put: "",
      },
      {
        name: "confirmation: short-lived processes wait for a dead replica for ever",
        find: "? NOTE.touch : NOTE.doubt",
        put: "? NOTE.touch : NOTE.touch",
      },
      {
        name: "confirmation: a process that is often frozen waits for a dead replica for ever",
        find: " || isMissing(outcome.noteLeft)",
        put: "",
      },
    ].map((mutant) => ({ ...mutant, tryFirst: "slow-replica" })),
  ]),
  ...inFile("src/core/store/finding.ts", [
    {
      name: "confirmation: a clock that is set forward ends the hold-back",
      find: "this.#sinceSilent = steadyStopwatch();",
      put: "const start = Date.now(); this.#sinceSilent = () => Date.now() - start;",
      tryFirst: "hold-back",
    },
  ]),
  ...inFile("src/core/store/store.ts", [
    {
      name: "confirmation: a reply counts though its WAIT fell short",
      find: 'if (verdict === "counts") return reply;',
      put: 'if (verdict !== "unasked") return reply;',
    },
    {
      name: "confirmation: a commit needs none",
      find: "{ onSend, countsUnconfirmed = [],",
      put: '{ onSend, countsUnconfirmed = ["done"],',
    },
  ]),
  ...inFile("src/core/lock/ticket.ts", [
    {
      name: "confirmation: a grant needs none",
      find: 'countsUnconfirmed = ["queued", "busy"]',
      put: 'countsUnconfirmed = ["queued", "busy", "held"]',
    },
    {
      name: "confirmation: a reservation needs none",
      find: 'countsUnconfirmed = ["queued", "busy"]',
      put: 'countsUnconfirmed = ["queued", "busy", "reserved"]',
    },
    {
      name: "confirmation: a renewal needs none",
      find: 'countsUnconfirmed: ["lost"]',
      put: 'countsUnconfirmed: ["lost", "done"]',
      tryFirst: "hold-back",
    },
  ]),
].map((mutant) => ({ tryFirst: "simulation/failover", ...mutant }));
