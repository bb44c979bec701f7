import type { Database } from "../database.js";
import { targetOf } from "../target.js";
import type { Check, Scratch } from "./check.js";

/** Notes every key that is sent, so that cleaning up needs no SCAN of a database that may be large. */
export function openScratch(database: Database, prefix: string): { scratch: Scratch; cleanUp: Check } {
  const keys = new Set<string>();
  const note = (words: readonly (string | number)[]): void => {
    for (const word of words.map(String)) if (word.startsWith(`${prefix}:`)) keys.add(word);
  };
  const watched: Database = {
    ...database,
    send(command) {
      note(command);
      return database.send(command);
    },
    transport: {
      ...database.transport,
      run(call) {
        note(call.keys);
        return database.transport.run(call);
      },
    },
  };
  return {
    scratch: {
      database: watched,
      prefix,
      ...targetOf(watched, prefix),
    },
    cleanUp: {
      name: "clean-up",
      weight: "advice",
      consequence: `Keys that start with ${prefix} may be left. They are safe to delete.`,
      async run() {
        if (keys.size > 0) await database.send(["DEL", ...keys]);
        return "The scratch keys are deleted.";
      },
    },
  };
}
