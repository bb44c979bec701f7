import type { Hold } from "../../core/hold.js";
import { check } from "../../core/options.js";

export interface HoldUntilOption {
  /** `"body"` keeps the lock until a streamed body ends or is cancelled. Default `"return"`. */
  holdUntil?: "return" | "body" | undefined;
}

export function holdsBody(holdUntil: unknown = "return"): boolean {
  check(holdUntil === "return" || holdUntil === "body", "holdUntil", '"return" or "body"');
  return holdUntil === "body";
}

export type BodyReader = Pick<ReadableStreamDefaultReader, "read" | "cancel">;

export interface HeldBody {
  stream: ReadableStream;
  /** Cancels the source, then releases. For a stream that nobody is going to read. */
  stop(reason: unknown): Promise<void>;
  /** Resolves once the hold has ended, however it did. */
  released: Promise<void>;
}

/** Passes a body on, and ends the hold before it ends the body: the platform may freeze us after that. */
export function holdBody(hold: Hold, reader: BodyReader): HeldBody {
  const { signal } = hold.lease;
  let output: ReadableStreamDefaultController;
  let ending: Promise<void> | undefined;
  let onReleased = (): void => {};
  const released = new Promise<void>((resolve) => {
    onReleased = resolve;
  });

  async function cutShort(reason: unknown): Promise<void> {
    await reader.cancel(reason).catch(() => {});
    // A source may go on working after its `cancel`, so it hears of the loss before anyone else gets in.
    await hold.abandon("its response was cut short");
    await hold.fail();
  }

  function stop(reason?: unknown): Promise<void> {
    ending ??= cutShort(reason).finally(onReleased);
    return ending;
  }

  async function giveUp(reason: unknown): Promise<void> {
    if (ending) return released;
    await stop(reason);
    // A reader that is still there must not take a part for the whole. Most have cancelled by now, and log nothing.
    output.error(reason);
  }

  function onLost(): void {
    // A loss found by the release comes after the work, and `finish` judges it.
    if (ending) return;
    output.error(signal.reason);
    stop(signal.reason);
  }

  const source: UnderlyingDefaultSource = {
    start(controller) {
      output = controller;
      signal.addEventListener("abort", onLost);
    },
    async pull(controller) {
      const { done, value } = await reader.read().catch(async (error: unknown) => {
        await stop(error);
        throw error;
      });
      if (ending) return;
      if (!done) return controller.enqueue(value);
      ending = hold.finish().finally(onReleased);
      await ending;
      controller.close();
    },
    cancel: stop,
  };
  // No reading ahead: the source does its work only as fast as it would without us.
  return { stream: new ReadableStream(source, { highWaterMark: 0 }), stop: giveUp, released };
}
