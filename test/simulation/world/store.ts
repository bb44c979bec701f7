import { createHash } from "node:crypto";
import * as engine from "js-redis-server/core";
import { EPOCH } from "./process.js";

// Loading WebAssembly is slow, and a script leaves nothing behind in it, so all stores share one.
const lua = await engine.createRedisLuaRuntime();
const executor = engine.createRedisCommandExecutor();

const toBuffer = (word) => Buffer.from(String(word));

function toReply(value) {
  if (value.kind === "error") return new Error([value.code, value.message].filter(Boolean).join(" "));
  if (value.items) return value.items.map(toReply);
  return Buffer.isBuffer(value.value) ? value.value.toString() : (value.value ?? null);
}

/** Redis with Lua in this process, on the simulated clock. A command takes no time. */
export class Store {
  /** Its clock's lead on true time. */
  skew = 0;
  /** Commands as Upstash counts them: a script, and each command inside it. */
  billed = 0;
  /** What the last command ran inside its script, each as its words. */
  calls = [];
  /** Says whether a script's SET finds no room. A full Redis refuses only a script's first write. */
  refuses = (_key, _isFirstWrite) => false;
  /** The last command had a write refused in that way. */
  wasFull = false;

  #clock;
  #scripts = new Map();
  #server = new engine.RedisServerState({ activeExpiryIntervalMs: false });
  #database = this.#server.getDatabase(0);
  #context;

  constructor(clock) {
    this.#clock = clock;
    const watched = Object.create(executor);
    watched.executePlanSync = (plan, context) => {
      const isFirstWrite = !this.calls.some(([name]) => /^(SET|DEL)$/.test(name));
      this.calls.push([plan.rawCommand, ...plan.rawArgs]);
      if (String(plan.rawCommand) === "SET" && this.refuses(String(plan.rawArgs[0]), isFirstWrite)) {
        this.wasFull = true;
        throw new engine.RedisCommandError("command not allowed when used memory > 'maxmemory'.", "OOM");
      }
      return executor.executePlanSync(plan, context);
    };
    const session = new engine.ClientSession({ server: this.#server, executor: watched });
    this.#context = session.createExecutionContext();
  }

  wallTime() {
    return Math.floor(EPOCH + this.skew + this.#clock.now);
  }

  /** Returns a string, a number, `null`, an array of those, or an `Error`. */
  execute(command) {
    this.calls = [];
    this.wasFull = false;
    const reply = this.#onOwnClock(() => toReply(this.#run(command)));
    this.billed += 1 + this.calls.length;
    return reply;
  }

  /** Returns the function that unsubscribes. */
  subscribe(channel, listener) {
    return this.#server.pubsubBroker.subscribe(toBuffer(channel), ({ message }) => listener(String(message)));
  }

  flushScripts() {
    this.#scripts.clear();
  }

  /** Every live key, as `{ key, value, expiresAt }`. */
  snapshot() {
    return this.#onOwnClock(() => this.#database.entriesSnapshot());
  }

  restore(snapshot) {
    this.#database.flush();
    this.#onOwnClock(() => {
      for (const { key, value, expiresAt } of snapshot) this.#database.set(key, value, { expiresAt });
    });
  }

  /** A string's `{ value, expiresAt }`, if it is there. Bills nothing. */
  peek(key) {
    return this.#onOwnClock(() => {
      const value = toReply(this.#run(["GET", key]));
      return value === null
        ? undefined
        : { value, expiresAt: this.#database.getExpiration(toBuffer(key)).expiresAt };
    });
  }

  neverExpires(key) {
    return this.#onOwnClock(() => this.#database.getExpiration(toBuffer(key)).kind === "persistent");
  }

  #onOwnClock(action) {
    const { host } = this.#clock;
    this.#clock.host = this;
    try {
      return action();
    } finally {
      this.#clock.host = host;
    }
  }

  #run([name, ...args]) {
    // It has no replica, and says so at once.
    if (name === "WAIT") return engine.RedisValue.integer(0);
    if (/^eval(sha)?$/i.test(name)) return this.#evaluate(name.length > 4, args);
    try {
      return executor.executePlanSync(executor.plan(name, args.map(toBuffer)), this.#context).value;
    } catch (error) {
      if (error instanceof engine.RedisCommandError)
        return engine.RedisValue.error(error.message, error.code);
      throw error;
    }
  }

  // The engine's own EVAL is asynchronous, and a step of the simulation must not be.
  #evaluate(bySha, [source, keyCount, ...rest]) {
    const sha = bySha ? source : createHash("sha1").update(source).digest("hex");
    if (!bySha) this.#scripts.set(sha, toBuffer(source));
    const script = this.#scripts.get(sha);
    if (!script) return engine.RedisValue.error("No matching script. Please use EVAL.", "NOSCRIPT");
    const words = rest.map(toBuffer);
    const result = lua.eval(script, words.slice(0, keyCount), words.slice(keyCount), this.#context);
    return engine.luaReplyToRedisValue(result);
  }
}
