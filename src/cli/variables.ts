import type { Host } from "./terminal.js";

export interface Variable {
  name: string;
  /** Empty when the variable is not set. */
  value: string;
  /** Quotes or white space were taken off the value. */
  untidy: boolean;
}

/** The first of the names that is set. */
export function readVariable(env: Host["env"], usual: string, ...others: string[]): Variable {
  const name = [usual, ...others].find((each) => env[each]) ?? usual;
  const raw = env[name] ?? "";
  // Some loaders of .env files keep the quotes, or a carriage return.
  const value = raw.trim().replace(/^(["'])(.*)\1$/s, "$2");
  return { name, value, untidy: value !== raw };
}

export const untidyNames = (...variables: Variable[]): string[] =>
  variables.filter(({ untidy }) => untidy).map(({ name }) => name);
