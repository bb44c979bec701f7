import { createLocks } from "lockstile";
import { scripts } from "../../../src/core/lua.generated.js";
import { stoppedClock } from "../../support/stopped-clock.js";

/**
 * A function instance that forms one batch of hundreds on the key "a", however slow the machine is.
 * `largest` has the most bytes and arguments that it has sent or got.
 */
export async function measuredCrowd(store) {
  const withClock = stoppedClock();
  const shas = new Map();
  for (const { sha, text } of Object.values(scripts))
    shas.set(sha, await store.redis.scriptLoad(withClock(text)));

  const largest = { bytes: 0, arguments: 0 };
  /** While the crowd gathers, the reply to each waiter. It cannot change until the holder leaves. */
  let gathering;

  async function exec(command) {
    const [name, sha, ...words] = command;
    const owner = words.find((word) => String(word).includes(":answer:"));
    const known = gathering?.replies.get(owner);
    if (known) return known;
    const reply = await store.redis.exec(shas.has(sha) ? [name, shas.get(sha), ...words] : command);
    largest.bytes = Math.max(largest.bytes, JSON.stringify(command).length, JSON.stringify(reply).length);
    largest.arguments = Math.max(largest.arguments, command.length);
    if (reply[0] === "queued" && gathering?.replies.set(owner, reply).size === gathering?.size)
      gathering?.onAll();
    return reply;
  }
  const sent = [];
  function execAndNote(command) {
    sent.push(exec(command));
    return sent.at(-1);
  }
  const redis = { exec: execAndNote, subscribe: (channel) => store.redis.subscribe(channel) };
  const locks = createLocks({ redis, timeout: "1m" });

  /** Queues a call for each input behind a holder, who then leaves. Resolves to their results or errors. */
  async function crowd(batch, inputs) {
    const holder = await locks.acquire("a", { ttl: "10m" });
    const gathered = new Promise((onAll) => {
      gathering = { replies: new Map(), size: inputs.length, onAll };
    });
    const calls = inputs.map((input) => batch(input).catch((error) => error));
    await Promise.race([gathered, ...calls]);
    gathering = undefined;
    await holder.release();
    const outcomes = await Promise.all(calls);
    // A resend that is still on its way would reach the next test's empty store, and be granted there.
    await Promise.allSettled(sent);
    return outcomes;
  }

  return { locks, largest, crowd };
}
