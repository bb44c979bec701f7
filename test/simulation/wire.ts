// The only file of the simulation that knows the scripts' arguments, their replies and the names of their keys.
import { scripts } from "../../src/core/lua.generated.js";

const SCRIPT_NAMES = new Map(
  Object.values(scripts).flatMap(({ name, sha, text }) => [
    [sha, name],
    [text, name],
  ]),
);

/** Returns the named arguments, and the words of the lists with the length of each. */
function readArguments([, groupCount, ...pairs]) {
  const named = {};
  for (let at = 2 * groupCount; at < pairs.length; at += 2) named[pairs[at]] = pairs[at + 1];
  return [named, named.lists?.split(named.separator).slice(0, -1) ?? []];
}

export function readRequest([, script, keyCount, ...rest]) {
  const action = SCRIPT_NAMES.get(script);
  const [named, words] = readArguments(rest.slice(keyCount));
  const keys = rest.slice(0, keyCount).map(readKey);
  return {
    action,
    // A poll names its owner by its answer's key alone.
    owner: named.owner ?? keys.find(({ kind }) => kind === "answer")?.subject,
    token: Number(named.token),
    ttl: named.ttl && Number(named.ttl),
    label: named.label && JSON.parse(named.label),
    /** "queue"; "try", which leaves if it is refused; or "withdraw". */
    intent: action === "poll" ? "queue" : named.intent,
    dropsMinHold: named.dropMinHold === "true",
    /** The same in all copies of one request. */
    nonce: named.nonce,
    /** Of a commit. */
    number: Number(named.number),
    words,
    releases: named.release === "true",
    /** The followers that a commit answers. */
    answered: words.map(readKey).flatMap(({ kind, subject }) => (kind === "answer" ? [subject] : [])),
    /** What the names of the keys of a request under `once` end in. */
    digest: keys.find(({ kind }) => kind === "result")?.subject,
    /** A release says that its try of `once` is not to count. */
    hadNoEffect: named.hadNoEffect === "true",
    onlyThisLease: named.onlyThisLease === "true",
    /** Of a batch's ask. */
    hasInput: Boolean(named.input),
    /** What the names of its inbox's keys end in. */
    group: keys.find(({ kind }) => kind === "inbox")?.subject,
    waitLeft: Number(named.waitLeft),
    maxSize: Number(named.maxSize),
    segments: action === "revoke" ? keys.find(({ kind }) => kind === "lock").segments : undefined,
  };
}

export function readReply([status, token, timeLeft, ...rest], { action }) {
  const isOfBatch = action === "combine" || action === "poll";
  const isGranted = status === "held" || status === "reserved";
  return {
    status,
    granted: isGranted ? Number(token) : 0,
    /** The token that the work gets. */
    fence: Math.max(Number(token), Number(rest[0])),
    /** Of a reservation. */
    timeLeft: Number(timeLeft),
    /** Of a grant of `once`. */
    attempt: Number(rest.at(-1)),
    /** The owners whose inputs came with the grant of a batch. */
    followers: rest.flatMap((word) => /^=\d+ \d+ \d+ (\w+) \{"input"/.exec(word)?.slice(1) ?? []),
    /** A batch's caller waits without a ticket. */
    follows: isOfBatch && status === "queued" && rest.length > 0,
    /** The same try must go on with another script. */
    asksAgain: action === "poll" && status === "unknown",
    /** It is sent the stored result of its request. */
    isReplay: action === "combine" && status === "answered" && token.startsWith("=r"),
    /** A commit did not find what it expected. */
    foundChange: action === "commit" && String(token).startsWith("=!"),
  };
}

/** `calls` are the commands that a script ran. */
export function readCalls(calls) {
  const written = calls.flatMap(([name, key]) => (String(name) === "SET" ? readKey(key).kind : []));
  return {
    calls,
    tookToken: written.includes("counter"),
    leftNote: written.includes("cancelled"),
    /** A commit got past its fence, whatever came of it. */
    leftReceipt: written.includes("receipt"),
    leftAnswer: written.includes("answer") || written.includes("result"),
  };
}

/** `kind` is one of those in src/core/store/wire.ts or "counter", and missing for the workload's own keys. */
export function readKey(key) {
  const [, kind, subject = ""] = /^lockstile:(?:lock-)?([\w-]+):?(.*)/.exec(String(key)) ?? [];
  return { kind, subject, segments: subject.startsWith("[") ? JSON.parse(subject) : undefined };
}

export const resultKey = (digest) => `lockstile:result:${digest}`;

/** A WAIT, or a command on the key which says that there is a replica. Neither belongs to a call. */
export const isAboutReplica = (command) => command[0] === "WAIT" || command.includes("lockstile:replicated");
