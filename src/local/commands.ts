import type { Redis } from "ioredis";
import { assertReady } from "./connect.js";
import type { Waits } from "./wait.js";

/** The name is in upper case, which also keeps ioredis from reshaping replies such as HGETALL's. */
export type Command = [name: string, ...args: (string | Buffer)[]];

/** Text is a Buffer; a string is the digits of an integer. */
export type Reply = Buffer | string | null | Error | Reply[];

// All requests share one connection, so none may change its state, block it or end it.
const UNSERVED = new Set(
  [
    "AUTH HELLO CLIENT SELECT RESET QUIT READONLY READWRITE ASKING MULTI EXEC DISCARD WATCH UNWATCH",
    "SUBSCRIBE PSUBSCRIBE SSUBSCRIBE UNSUBSCRIBE PUNSUBSCRIBE SUNSUBSCRIBE MONITOR",
    "BLPOP BRPOP BLMOVE BLMPOP BRPOPLPUSH BZPOPMIN BZPOPMAX BZMPOP WAIT WAITAOF",
    "SHUTDOWN DEBUG MIGRATE SYNC PSYNC REPLCONF REPLICAOF SLAVEOF FAILOVER",
    // Redis hangs up on the first. ioredis finds the second in its flag tables and stops reconnecting.
    "POST CONSTRUCTOR",
  ].flatMap((group) => group.split(" ")),
);

function waitsForStreams(args: (string | Buffer)[]): boolean {
  for (let at = 0; at < args.length; at++) {
    const word = String(args[at]).toUpperCase();
    if (word === "BLOCK") return true;
    if (word === "STREAMS") break;
    if (word === "GROUP") at += 2;
  }
  return false;
}

function refuse([name, ...args]: Command): Error | undefined {
  const unserved = (what: string) => new Error(`ERR ${what} is not available over REST`);
  if (!/^[A-Z][\w.-]{0,63}$/.test(name))
    return new Error(`ERR unknown command ${JSON.stringify(name.slice(0, 64))}`);
  if (UNSERVED.has(name)) return unserved(name);
  if (name === "SCRIPT" && String(args[0]).toUpperCase() === "DEBUG") return unserved("SCRIPT DEBUG");
  if (name.startsWith("XREAD") && waitsForStreams(args)) return unserved(`${name} with BLOCK`);
  return undefined;
}

/** An error from Redis is a reply. This rejects only when Redis cannot be reached. */
async function send(redis: Redis, [name, ...args]: Command): Promise<Reply> {
  assertReady(redis);
  try {
    return (await redis.callBuffer(name, args)) as Reply;
  } catch (error) {
    if ((error as Error).name === "ReplyError") return error as Error;
    throw error;
  }
}

export async function run(redis: Redis, waits: Waits, command: Command): Promise<Reply> {
  if (command[0] === "WAIT") return waits.run(command.slice(1).map(String));
  return refuse(command) ?? send(redis, command);
}

/** Resolves to a reply for each command, or to the error for which all were discarded. */
export async function transact(redis: Redis, commands: Command[]): Promise<Reply[] | Error> {
  const refusal = commands.map(refuse).find(Boolean);
  if (refusal) return refusal;
  // Written in one tick, so that no other request gets in between.
  const all: Command[] = [["MULTI"], ...commands, ["EXEC"]];
  const replies = await Promise.all(all.map((command) => send(redis, command)));
  return replies.find((reply) => reply instanceof Error) ?? (replies.at(-1) as Reply[]);
}
