import { randomId } from "../base/text.js";
import { Finding } from "./finding.js";
import { isRefusal, withoutSecrets } from "./refusals.js";
import type { UpstashClient } from "./transport.js";
import {
  escapeGlob,
  type Failure,
  type Primary,
  SCAN_PAGE,
  TRANSPORT,
  type Transport,
  type Wait,
  type WaitAnswer,
} from "./transport.js";
import { streamsOf } from "./upstash-stream.js";

export function explain(error: unknown): Failure {
  const { message = error, cause } = Object(error) as { message?: string; cause?: { code?: string } };
  const reason = withoutSecrets(String(cause?.code ?? message));
  return { reason, final: isRefusal(reason) };
}

/** A caching `fetch` must never see the same scan twice, so the last character stands in a class with a nonce. */
const uniquePattern = (start: string): string =>
  `${escapeGlob(start.slice(0, -1))}[${escapeGlob(start.slice(-1))}${randomId()}]*`;

/** The SDK's own way to the database, which keeps its sync token. Its pipelines have no method for WAIT. */
interface Requester {
  baseUrl?: string;
  request(request: { path: string[]; body: string[][] }): Promise<Answer | Answer[]>;
}

type Words = [name: string, ...args: (string | number)[]];

interface Answer {
  result?: unknown;
  error?: string | undefined;
}

const requesterOf = (redis: UpstashClient): Requester | undefined => (redis as { client?: Requester }).client;

const MOST_DATABASES = 1000;
/** By address, since a Worker may make a new client for each request. */
const findings = new Map<string | UpstashClient, Finding>();

function findingOf(redis: UpstashClient): Finding {
  const database = requesterOf(redis)?.baseUrl || redis;
  const finding = findings.get(database) ?? new Finding();
  findings.set(database, finding);
  const [oldest] = findings.keys();
  if (oldest && findings.size > MOST_DATABASES) findings.delete(oldest);
  return finding;
}

/** One pipeline, so that both reach the same server. */
async function runAndWait(redis: UpstashClient, command: Words, wait: Wait): Promise<unknown> {
  const runAlone = async (refusal: string): Promise<unknown> => {
    wait.onAnswer({ refusal });
    return redis.exec(command);
  };
  const requester = requesterOf(redis);
  if (!requester?.request) return runAlone("this client cannot send a pipeline");

  const commands = [command, ["WAIT", wait.replicas, wait.ms], ...(wait.note ? [["PTTL", wait.note]] : [])];
  const body = commands.map((words) => words.map(String));
  let answers: Answer[];
  try {
    const answer = await requester.request({ path: ["pipeline"], body });
    if (!Array.isArray(answer)) throw new Error(answer?.error ?? "unexpected reply");
    answers = answer;
  } catch (error) {
    // A store may refuse the whole pipeline for one command that it does not serve.
    const { reason } = explain(error);
    if (/\bWAIT\b|['"`]wait['"`]/.test(reason)) return runAlone(reason);
    throw error;
  }
  const [script, { result: count, error: refusal = "unexpected reply" } = {}, note] = answers;
  const noteLeft = typeof note?.result === "number" ? note.result : undefined;
  // What has refused both, such as a spent quota, says nothing about replicas.
  if (typeof count === "number") wait.onAnswer(count, noteLeft);
  else if (refusal !== script?.error) wait.onAnswer({ refusal: withoutSecrets(String(refusal)) }, noteLeft);
  if (script?.error) throw new Error(script.error);
  return script?.result;
}

async function waitAside(redis: UpstashClient, ms: number, write?: Words): Promise<WaitAnswer> {
  if (!write) return Number(await redis.exec(["WAIT", 1, ms]));
  return new Promise((onAnswer, reject) => {
    runAndWait(redis, write, { replicas: 1, ms, onAnswer }).then(
      () => reject(new Error("no answer")),
      reject,
    );
  });
}

/** Stays out of the client's batches, where one failure would reject unrelated calls. */
export function overRest(redis: UpstashClient): Transport {
  const primary: Primary = {
    finding: findingOf(redis),
    waitCoversAll: true,
    waitAside: (ms, write) => waitAside(redis, ms, write),
    sendAside: (command) => redis.exec(command),
  };
  return {
    [TRANSPORT]: true,
    multiplexed: false,
    run({ command, script, keys, args, planWait }) {
      const words: Words = [command, script, keys.length, ...keys, ...args];
      const wait = planWait?.(primary);
      return wait ? runAndWait(redis, words, wait) : redis.exec(words);
    },
    async scan(start, cursor) {
      const scan = ["MATCH", uniquePattern(start), "COUNT", SCAN_PAGE];
      const [next, keys] = await redis.exec<[string, unknown[]]>(["SCAN", cursor, ...scan]);
      return [String(next), keys.map(String).filter((key) => key.startsWith(start))];
    },
    subscribe: streamsOf(redis),
    explain,
  };
}
