/** A smaller bare number was meant as seconds. */
export const SHORTEST_HOLD = 100;
/** A longer timer would fire at once. */
const LONGEST_DURATION = 24 * 24 * 3_600_000;
const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export function check(valid: unknown, name: string, expected: string): asserts valid {
  if (!valid) throw new TypeError(`${name} must be ${expected}`);
}

export function checkNames(options: unknown, known: readonly string[]): void {
  check(options && typeof options === "object", "options", "an object");
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && !known.includes(name)) {
      throw new TypeError(`Unknown option ${JSON.stringify(name)}. The options are ${known.join(", ")}`);
    }
  }
}

export function toMilliseconds(value: unknown): number {
  const [, amount, unit = ""] = /^\s*(\d*\.?\d+) *(ms|s|m|h|d)\s*$/.exec(String(value)) ?? [];
  return typeof value === "number" ? value : Number(amount) * Number(UNITS[unit]);
}

export function duration(name: string, value: unknown, least: number): number {
  const ms = toMilliseconds(value);
  check(
    ms >= least && ms <= LONGEST_DURATION,
    name,
    `from ${least} ms to 24 days, as milliseconds or like "5s"`,
  );
  return Math.ceil(ms);
}

/** For a limit that no single timer has to reach. */
export function durationOrForever(name: string, value: unknown, least: number): number {
  const ms = toMilliseconds(value);
  return ms > LONGEST_DURATION ? Math.ceil(ms) : duration(name, value, least);
}

/** For work, or what it returns. A generator would do its work after the release. */
export function checkNotGenerator(value: unknown): void {
  const isGenerator = /^\[object (Async)?Generator(Function)?\]$/.test(Object.prototype.toString.call(value));
  check(!isGenerator, "work", "a function that is done when it returns, and not a generator");
}

/** For calls of the form `(options?, work)`. */
export function splitWork<Options, Work>(
  args: [Work] | [Options | undefined, Work],
): [Options | undefined, Work] {
  const [options, work] = args.length === 1 ? [undefined, args[0]] : args;
  check(typeof work === "function", "work", "a function");
  checkNotGenerator(work);
  return [options, work];
}

/** Milliseconds, or text such as `"250ms"`, `"5s"`, `"2m"`, `"1h"` or `"1d"`. */
export type Duration = number | `${number}${"ms" | "s" | "m" | "h" | "d"}`;
