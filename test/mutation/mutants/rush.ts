// Each breaks one thing that keeps a key selling in a rush or an outage, or that hands it on quickly.
import { inFile } from "./in-file.js";

export const RUSH_MUTANTS = [
  ...inFile("src/core/lock/wait/lines.ts", [
    {
      name: "a process's own line has no end",
      find: 'pacer.goal !== "result" && this.#places.crowd >= settings.maxWaiters',
      put: "false",
      tryFirst: "rush",
    },
    {
      name: "repeats of once are turned away from a full line",
      find: 'pacer.goal !== "result" && this.#places.crowd',
      put: "this.#places.crowd",
      tryFirst: "rush",
    },
    {
      name: "a result that was read before a call came is shared with it",
      find: " && this.#answer.term.age() <= ticket.waited()",
      put: "",
      tryFirst: "rush",
    },
    {
      name: "a call in the line is told busy in an outage",
      find: "if (!trouble) return",
      put: "if (true) return",
      tryFirst: "rush",
    },
    {
      name: "a full line blames a store that is only slow",
      find: "pacer.waitLeft() > 0 ? Infinity : silence",
      put: "silence",
      tryFirst: "rush",
    },
    {
      name: "a process adds all its calls to a long queue",
      find: "countsAs: 4",
      put: "countsAs: 0",
      tryFirst: "rush",
    },
  ]),
  ...inFile("src/core/lock/wait/plan.ts", [
    {
      name: "a waiter does not notice that its own process is crowded",
      find: "latestRoundTrip: took.inAll",
      put: "latestRoundTrip: took.roundTrip",
      tryFirst: "rush",
    },
  ]),
  ...inFile("src/core/lock/ticket.ts", [
    {
      name: "calls that differ share a result in one process",
      find: "#once.description}",
      put: "#once.id}",
      tryFirst: "rush",
    },
  ]),
  ...inFile("src/core/store/outage.ts", [
    {
      name: "a failing store is sent every try",
      find: "MOST_FAILURES = 64",
      put: "MOST_FAILURES = Infinity",
      tryFirst: "rush",
    },
  ]),
  ...inFile("src/core/store/clean-up.ts", [
    {
      name: "clean-up floods a store that is back",
      find: "TOGETHER = 16",
      put: "TOGETHER = Infinity",
      tryFirst: "rush",
    },
    {
      name: "a clean-up that failed is dropped",
      find: "      if (!isAnswered) this.#tasks.add(task);\n",
      put: "",
      tryFirst: "rush",
    },
  ]),
  ...inFile("lua/once/once.lua", [
    {
      name: "a repeat that finds the queue full is busy",
      find: 'if isNewRepeat and terms.intent == "queue"',
      put: 'if false and terms.intent == "queue"',
      tryFirst: "rush",
    },
  ]),
  ...inFile("lua/lock/include/crowd.lua", [
    {
      name: "a long queue that has shrunk stays full",
      find: " and Record.size(record) >= tonumber(size)",
      put: "",
      tryFirst: "rush",
    },
    {
      name: "each refusal sweeps a long queue",
      find: "LONG_RECORD = 16384",
      put: "LONG_RECORD = math.huge",
      tryFirst: "rush",
    },
  ]),
  ...inFile("lua/lock/include/admission.lua", [
    {
      name: "a writer behind many readers below a path is missed",
      find: "    meetAll({ skip = SAMPLE_BELOW })\n",
      put: "",
      tryFirst: "rush",
    },
  ]),
  ...inFile("src/core/lock/wait/hand-off.ts", [
    {
      name: "no ask is timed",
      find: 'news === "steady" ?',
      put: "false ?",
      tryFirst: "hand-off",
    },
    {
      name: "uneven holds are taken for steady",
      find: 'isSteady ? "steady"',
      put: 'true ? "steady"',
      tryFirst: "hand-off",
    },
  ]),
  ...inFile("lua/lock/include/hints.lua", [
    {
      name: "the next waiter does not hear that the lease before it has begun",
      find: '    Hints.send(waiter.owner, "1 begun")\n',
      put: "",
      tryFirst: "hand-off",
    },
  ]),
];
