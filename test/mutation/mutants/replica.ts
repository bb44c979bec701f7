// "Failover" in docs/guarantees.md.
export const REPLICA_MUTANTS = [
  {
    name: "a reply counts though its WAIT fell short",
    file: "src/core/store/replica-watch.ts",
    find: '"number" && answer >= replicas',
    put: '"number"',
    caughtBy: ["simulation/failover", "no failover to a replica that lags"],
  },
  {
    name: "a commit needs no confirmation",
    file: "src/core/store/store.ts",
    find: "{ onSend, countsUnconfirmed = [],",
    put: '{ onSend, countsUnconfirmed = ["done"],',
    caughtBy: ["simulation/failover", "no failover to a replica that lags"],
  },
  {
    name: "a grant needs no confirmation",
    file: "src/core/lock/ticket.ts",
    find: 'countsUnconfirmed = ["queued", "busy"]',
    put: 'countsUnconfirmed = ["queued", "busy", "held"]',
    caughtBy: ["simulation/failover", "no failover to a replica that lags"],
  },
  {
    name: "a slow replica gets no longer to confirm",
    file: "src/core/store/replicas.ts",
    find: "isSlow ? this.#slow : this.#usual",
    put: "this.#usual",
    caughtBy: ["core/store/slow-replica", "a warm process and a cold one are served"],
  },
  {
    name: "a cold process takes a slow replica for none",
    file: "src/core/store/replica-watch.ts",
    find: "if (isThere(outcome.noteLeft))",
    put: "if (false)",
    caughtBy: ["core/store/slow-replica", "a warm process and a cold one are served"],
  },
  {
    name: "a replica is given up at its first silence",
    file: "src/core/store/replica-watch.ts",
    find: "saysNone && finding.silence - outcome.took >= HOLD_BACK",
    put: "saysNone",
    caughtBy: ["core/store/hold-back", "a clock that is set forward"],
  },
];
