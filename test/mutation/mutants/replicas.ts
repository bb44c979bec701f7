// Each lets a caller act on a reply that no replica has.
import { inFile } from "./in-file.js";

export const REPLICA_MUTANTS = [
  ...inFile("src/core/store/replicas.ts", [
    {
      name: "confirmation: a short WAIT confirms",
      find: '"number" && answer >= count',
      put: '"number"',
    },
    {
      name: "confirmation: a reply that came without a WAIT counts",
      find: 'asked || needed !== 0 ? "unasked" : "counts"',
      put: '"counts"',
    },
    {
      name: "confirmation: a replica is given up at its first silence",
      find: "finding.sinceStall() - heldUp < HOLD_BACK",
      put: "false",
    },
    {
      name: "confirmation: a clock that is set forward ends the hold-back",
      find: "finding.sinceStall = steadyStopwatch()",
      put: "finding.sinceStall = stopwatch()",
      tryFirst: "hold-back",
    },
    {
      name: "confirmation: an answer that was held up ends the hold-back",
      find: "finding.sinceStall() - heldUp <",
      put: "finding.sinceStall() <",
      tryFirst: "hold-back",
    },
    {
      name: "confirmation: a replica that answers the first WAIT is overlooked",
      find: 'if (confirms(answer, 1)) this.#enter(finding, "confirming");',
      put: 'if (false) this.#enter(finding, "confirming");',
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
  ...inFile("src/core/store/ticket.ts", [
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
