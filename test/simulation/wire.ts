// The only file of the simulation that knows the scripts' arguments, their replies and the names of their keys.
import { scripts } from "../../src/core/lua.generated.js";

const SCRIPT_NAMES = new Map(
  Object.entries(scripts).flatMap(([name, { sha, text }]) => [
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
  const firstPath = () => rest.map(readKey).find(({ kind }) => kind === "lock").segments;
  return {
    action,
    owner: named.owner,
    token: Number(named.token),
    ttl: named.ttl && Number(named.ttl),
    label: named.label && JSON.parse(named.label),
    /** "queue"; "try", which leaves if it is refused; or "withdraw". */
    intent: named.intent,
    dropsMinHold: named.dropMinHold === "true",
    /** The same in all copies of one request. */
    nonce: named.nonce,
    /** Of a commit. */
    number: Number(named.number),
    words,
    releases: named.release === "true",
    /** The followers that a commit answers. */
    answered: words.map(readKey).flatMap(({ kind, subject }) => (kind === "answer" ? [subject] : [])),
    /** What the names of the keys of a request of `once` end in. */
    digest: action === "once" ? rest.map(readKey).find(({ kind }) => kind === "result").subject : undefined,
    /** A release says that its try of `once` is not to count. */
    hadNoEffect: named.hadNoEffect === "true",
    onlyThisLease: named.onlyThisLease === "true",
    hasInput: Boolean(named.input),
    /** The token of the holder who took a follower's input, once the follower knows it. */
    taker: Number(named.taker),
    segments: action === "revoke" ? firstPath() : undefined,
  };
}

export function readReply([status, token, timeLeft, ...rest]) {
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
    followers: rest.flatMap((word) => /^=(\w+) \{"input"/.exec(word)?.slice(1) ?? []),
  };
}

/** `calls` are the commands that a script ran. */
export function readCalls(calls) {
  const tookToken = calls.some(([name, key]) => String(name) === "SET" && readKey(key).kind === "counter");
  return { calls, tookToken };
}

/** `kind` is one of those in src/core/store/wire.ts or "counter", and missing for the workload's own keys. */
export function readKey(key) {
  const [, kind, subject = ""] = /^lockstile:(?:lock-)?(\w+):?(.*)/.exec(String(key)) ?? [];
  return { kind, subject, segments: subject.startsWith("[") ? JSON.parse(subject) : undefined };
}

/** A WAIT, or a command on the key which says that there is a replica. Neither belongs to a call. */
export const isAboutReplica = (command) => command[0] === "WAIT" || command.includes("lockstile:replicated");
