/** A script of lua/, as the build has linked it. */
export interface Script {
  readonly name: string;
  readonly sha: string;
  readonly text: string;
  /** Its reply starts with one of these. */
  readonly statuses: readonly string[];
  /** The files that the text is made of, in order, each with the line at which it starts. */
  readonly sources: readonly { readonly file: string; readonly firstLine: number }[];
}

/** Where Redis and Upstash say that a script failed. */
const SCRIPT_LINE = /@?(?:user_script|<string>):(\d+)/;

function locate({ sources }: Script, line: number): string {
  const source = sources.findLast(({ firstLine }) => firstLine <= line);
  return source ? `lua/${source.file}:${line - source.firstLine + 1}` : `line ${line}`;
}

/** Puts the file and its line in the place of the linked text's. */
export const withSourceLine = (reason: string, script: Script): string =>
  reason
    .replace(SCRIPT_LINE, (_, line) => locate(script, Number(line)))
    .replace(/ script: [0-9a-f]{40}.*/s, "");
