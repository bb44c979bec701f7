import type { Database } from "../database.js";
import { targetOf } from "../target.js";
import type { Check, Scratch } from "./check.js";

/** Remembers every key that is sent, so that cleaning up needs no SCAN of a database that may be large. */
export async function openScratch(
  database: Database,
  prefix: string,
  isSpread: boolean,
): Promise<{ scratch: Scratch; cleanUp: Check }> {
  const keys = new Set<string>();
  const remember = (words: readonly (string | number)[]): void => {
    for (const word of words.map(String)) if (word.startsWith(`${prefix}:`)) keys.add(word);
  };
  const watched: Database = {
    ...database,
    send(command) {
      remember(command);
      return database.send(command);
    },
    transport: {
      ...database.transport,
      run(call) {
        remember(call.keys);
        return database.transport.run({
          ...call,
          planWait(primary) {
            const wait = call.planWait?.(primary);
            if (wait?.note) remember([wait.note]);
            return wait;
          },
        });
      },
    },
  };
  const places = (await database.primaries(isSpread ? undefined : prefix)).map((primary) => ({
    ...primary,
    prefix: isSpread ? `${prefix}:{${primary.tag}}` : prefix,
  }));
  // A check's keys have to be in one slot.
  const inOneSlot = isSpread ? `${prefix}:{doctor}` : prefix;
  return {
    scratch: { database: watched, prefix: inOneSlot, places, ...targetOf(watched, inOneSlot) },
    cleanUp: {
      name: "clean-up",
      weight: "advice",
      consequence: `Keys that start with ${prefix} may be left. They are safe to delete.`,
      async run() {
        const groups = isSpread ? [...keys].map((key) => [key]) : [[...keys]];
        if (keys.size > 0) await Promise.all(groups.map((group) => database.send(["DEL", ...group])));
        return "The scratch keys are deleted.";
      },
    },
  };
}
