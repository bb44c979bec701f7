import { createInterface } from "node:readline";

/** What the program gets from its process. */
export interface Host {
  env: Record<string, string | undefined>;
  stdin: NodeJS.ReadableStream;
  stdout: NodeJS.WritableStream;
  stderr: NodeJS.WritableStream & { isTTY?: boolean };
  /** From this call on, the first Ctrl-C aborts the signal instead of ending the process. */
  catchInterrupt(): AbortSignal;
}

export interface Terminal {
  /** Prints the result: `data` under --json, else the lines. */
  result(data: unknown, lines: string[]): void;
  /** Prints a line ahead of the result, except under --json. */
  progress(line: string): void;
  /** Prints to stderr, which leaves stdout to programs. */
  tell(line: string): void;
  /** Tells how far a long job is. On a terminal, whatever is printed next takes its place. */
  status(line: string): void;
  confirm(question: string): Promise<boolean>;
}

// Controls, and characters that reorder text or hide in it.
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

const ERASE_LINE = "\r\x1b[K";

const hex = (code: number, width: number): string => code.toString(16).padStart(width, "0");

/** Uses the escapes of a shell's $'…' quotes. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.codePointAt(0) as number;
    if (code < 0x80) return `\\x${hex(code, 2)}`;
    return code > 0xffff ? `\\U${hex(code, 8)}` : `\\u${hex(code, 4)}`;
  });
}

/** JSON.stringify escapes only the first 32 controls. */
function printableJson(data: unknown): string {
  const escapeUnit = (unit: string) => `\\u${hex(unit.charCodeAt(0), 4)}`;
  return JSON.stringify(data).replace(UNPRINTABLE, (character) =>
    character.split("").map(escapeUnit).join(""),
  );
}

/** Every line passes through here, so that no key, label or server reply can drive the terminal. */
export function createTerminal({ stdin, stdout, stderr }: Host, json: boolean): Terminal {
  let showsStatus = false;
  function print(stream: NodeJS.WritableStream, lines: string[], ending = "\n"): void {
    if (showsStatus) stderr.write(ERASE_LINE);
    showsStatus = false;
    stream.write(lines.map((line) => printable(line) + ending).join(""));
  }
  return {
    result: (data, lines) => print(stdout, json ? [printableJson(data)] : lines),
    progress: (line) => json || print(stdout, [line]),
    tell: (line) => print(stderr, [line]),
    status(line) {
      print(stderr, [line], stderr.isTTY ? "" : "\n");
      showsStatus = stderr.isTTY === true;
    },
    async confirm(question) {
      stderr.write(`${question} [y/N] `);
      const answers = createInterface({ input: stdin });
      const { value = "" } = await answers[Symbol.asyncIterator]().next();
      answers.close();
      return /^y(es)?$/i.test(value.trim());
    },
  };
}
