// Each breaks the one event in which a call ends.
import { inFile } from "./in-file.js";

export const EVENT_MUTANTS = [
  ...inFile("src/core/base/report.ts", [
    {
      name: "a call ends in two events",
      find: "    this.#hasEnded = true;\n",
      put: "",
      tryFirst: "events",
    },
    {
      name: "a call that fails ends in no event",
      find: "      this.endWith(error);\n",
      put: "",
      tryFirst: "events",
    },
    {
      name: "a cancelled call is reported as failed",
      find: "signal?.aborted && error === signal.reason",
      put: "false",
      tryFirst: "events",
    },
  ]),
  ...inFile("src/core/lock/run.ts", [
    {
      name: "a failed commit that the work caught is reported as a success",
      find: "if (holder.commitError) report",
      put: "if (false) report",
      tryFirst: "events",
    },
  ]),
];
