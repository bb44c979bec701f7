// A holder runs its own function on other callers' inputs, so those callers must have given the same work.

import { check } from "../base/options.js";
import type { Context } from "../lock/context.js";
import { toCanonicalText } from "../once/fingerprint.js";

/** By name and text: the one function that this process has defined so, without `captures`. */
const definedOnce = new Map<string, unknown>();

/** For each `locks`: by name, the text of its work. */
const textsByLocks = new WeakMap<Context, Map<string, string>>();

function checkOnlyFunction(name: string, text: string, work: unknown): void {
  const definition = JSON.stringify([name, text]);
  if ((definedOnce.get(definition) ?? work) !== work) {
    throw new TypeError(
      `The work of ${JSON.stringify(name)} is defined a second time. One caller's function serves the others, so it ` +
        "must not use what belongs to one request, such as its user. Define the work once, at a module's top level. " +
        "Or list what it takes from its surroundings, as in captures: [userId], or captures: [] if that is nothing",
    );
  }
  definedOnce.set(definition, work);
}

function describeCaptures(captures: unknown): string {
  check(Array.isArray(captures), "captures", "an array of JSON values, such as [tenantId] or []");
  const binaries: BufferSource[] = [];
  let text: string;
  try {
    text = toCanonicalText(captures, binaries);
  } catch (cause) {
    throw new TypeError(`captures must be JSON values: ${(cause as Error).message}`, { cause });
  }
  check(!binaries.length, "captures", "JSON values, and not bytes");
  return text;
}

/** Returns what is the same for the same work. */
export function identifyWork(
  context: Context,
  { name, captures }: { name: string; captures: unknown },
  work: { name: string },
): string[] {
  const textsByName = textsByLocks.get(context) ?? new Map<string, string>();
  // Bound functions differ only in their names.
  const text = `${work.name} ${work}`;
  const captured = describeCaptures(captures === undefined ? [] : captures);
  const isOneWork = (textsByName.get(name) ?? text) === text;
  check(isOneWork, `The name ${JSON.stringify(name)}`, "used for one piece of work only");
  if (captures === undefined) checkOnlyFunction(name, text, work);
  textsByLocks.set(context, textsByName.set(name, text));
  return [name, text, captured];
}
