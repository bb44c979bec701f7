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
  stop(reason?: unknown): Promise<void>;
}

/** Passes a body on, and ends the hold before it ends the body: the platform may freeze us after that. */
export function holdBody({ lease, finish, fail, abandon }: Hold, reader: BodyReader): HeldBody {
  const { signal } = lease;
  let stopping: Promise<void> | undefined;
  const stop = (reason?: unknown): Promise<void> => {
    // A source may go on working after its `cancel`, so it hears of the loss before anyone else gets in.
    const end = (): Promise<void> => abandon("its response was cut short").then(() => fail());
    stopping ??= reader.cancel(reason).then(end, end);
    return stopping;
  };
  const source: UnderlyingDefaultSource = {
    start(controller) {
      signal.addEventListener("abort", () => {
        // A loss found by the release comes after the work, and `finish` judges it.
        if (stopping) return;
        controller.error(signal.reason);
        stop(signal.reason);
      });
    },
    async pull(controller) {
      const { done, value } = await reader.read().catch(async (error: unknown) => {
        await stop(error);
        throw error;
      });
      if (stopping) return;
      if (!done) return controller.enqueue(value);
      stopping = finish();
      await stopping;
      controller.close();
    },
    cancel: stop,
  };
  // No reading ahead: the source does its work only as fast as it would without us.
  return { stream: new ReadableStream(source, { highWaterMark: 0 }), stop };
}
