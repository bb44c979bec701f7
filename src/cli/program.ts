import { HELP, parseArguments, type Request } from "./arguments.js";
import { type Database, explain } from "./database.js";
import { dev } from "./dev.js";
import { doctor } from "./doctor/index.js";
import { EXIT, type ExitCode, UsageError } from "./exit.js";
import { inspect } from "./inspect.js";
import { ls } from "./ls.js";
import { openDatabase } from "./open-database.js";
import { release } from "./release.js";
import { result } from "./result.js";
import { targetOf } from "./target.js";
import { createTerminal, type Host, type Terminal } from "./terminal.js";

type DatabaseRequest = Extract<Request, { prefix: string }>;

/** Runs one command. Every failure becomes one line on stderr and an exit code. */
export async function runProgram(args: string[], host: Host): Promise<ExitCode> {
  let request: Request;
  try {
    request = parseArguments(args);
  } catch (error) {
    return fail(createTerminal(host, false), EXIT.usage, (error as Error).message.replaceAll("\n", " "));
  }

  const terminal = createTerminal(host, request.json);
  if (request.command === "help") {
    terminal.result(HELP, HELP.split("\n"));
    return EXIT.done;
  }
  if (request.command === "dev") {
    return dev(request, terminal, host.catchInterrupt).catch((error: NodeJS.ErrnoException) => {
      const advice = error.code === "EADDRINUSE" ? ". Choose another with --port." : "";
      return fail(terminal, error instanceof TypeError ? EXIT.usage : EXIT.no, error.message + advice);
    });
  }

  let database: Database | undefined;
  try {
    database = await openDatabase(request.redisUrl, host.env, terminal);
    return await runOn(database, request, terminal, host);
  } catch (error) {
    if (error instanceof UsageError) return fail(terminal, EXIT.usage, error.message);
    return fail(terminal, EXIT.unavailable, database ? explain(database, error) : (error as Error).message);
  } finally {
    await database?.close();
  }
}

function fail(terminal: Terminal, code: ExitCode, message: string): ExitCode {
  terminal.tell(`lockstile: ${message}`);
  return code;
}

function runOn(
  database: Database,
  request: DatabaseRequest,
  terminal: Terminal,
  host: Host,
): Promise<ExitCode> {
  const target = targetOf(database, request.prefix);
  switch (request.command) {
    case "ls":
      return ls(target.locks, request.prefix, terminal);
    case "inspect":
      return inspect(target.locks, request.key, terminal);
    case "release":
      return release(target, request, terminal);
    case "result":
      return result(target, request, terminal);
    case "doctor":
      return doctor(database, target.store, terminal, host.catchInterrupt());
  }
}
