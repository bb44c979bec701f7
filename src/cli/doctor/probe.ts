import type { ScriptCall } from "../../core/store/transport.js";
import { encodeCall } from "../../core/store/wire.js";
import { scripts } from "../lua.generated.js";
import type { Scratch } from "./check.js";

export const probeKey = ({ prefix }: { prefix: string }): string => `${prefix}:probe`;

/** The call of one of the probes in lua/cli/probe.lua. */
export function probeCall(place: { prefix: string }, name: string, input: string | number = ""): ScriptCall {
  const key = probeKey(place);
  return {
    command: "EVAL",
    script: scripts.probe.text,
    ...encodeCall({
      preloaded: {},
      declared: { scratch: [key, `${key}-spare`] },
      args: { probe: name, input },
    }),
  };
}

/** Resolves to the probe's finding. It is sent once and in full, so that no retry or cache can hide a fault. */
export async function probe(scratch: Scratch, name: string, input?: string | number): Promise<string> {
  const [finding] = (await scratch.database.transport.run(probeCall(scratch, name, input))) as string[];
  return String(finding).slice(1);
}
