import { scripts } from "../lua.generated.js";
import { type Check, ensure } from "./check.js";
import { probeKey } from "./probe.js";

/** In the order of the reply of lua/cli/compiler.lua. */
const FORMS = ['"x = a and b"', '"a, b = a + 1, a"', '"x = (f(x))"'];

/** The lock's scripts use none of these forms, so a fault is only reported. */
export const COMPILER_CHECK: Check = {
  name: "compiler",
  weight: "advice",
  consequence: "It is not known whether this database compiles Lua as Redis does.",
  async run(scratch) {
    const call = { script: scripts.compiler.text, keys: [probeKey(scratch)], args: [] };
    const isRight = await scratch.database.transport.run({ command: "EVAL", ...call });
    ensure(Array.isArray(isRight) && isRight.length === FORMS.length, "A script gave the wrong answer.");
    const wrong = FORMS.filter((_, at) => Number(isRight[at]) !== 1);
    if (wrong.length === 0) return "Its Lua gets right the three assignments that gopher-lua gets wrong.";
    return `Its Lua gets ${new Intl.ListFormat("en-GB").format(wrong)} wrong, as gopher-lua does. Lockstile avoids these forms, and your own scripts should too.`;
  },
};
