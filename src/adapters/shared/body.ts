import { check } from "../../core/base/options.js";
import { Alarm, setBackgroundTimer, type Timer } from "../../core/base/time.js";
import type { Run } from "../../core/lock/run.js";

export interface HoldUntilOption {
  /** `"return"` releases the lock before a streamed body is produced. Default `"body"`: once that has ended. */
  holdUntil?: "return" | "body" | undefined;
}

export function holdsBody(holdUntil: unknown = "body"): boolean {
  check(holdUntil === "return" || holdUntil === "body", "holdUntil", '"return" or "body"');
  return holdUntil === "body";
}

export type BodyReader = Pick<ReadableStreamDefaultReader, "read" | "cancel">;

/** So that a slow client does not keep the lock for a body of ordinary size. */
export const READ_AHEAD_BYTES = 1024 * 1024;

/** A Node stream may give strings, none of which is shorter in bytes. */
export const sizeOf = (chunk: { byteLength?: number; length?: number } | undefined): number =>
  chunk?.byteLength || chunk?.length || 1;

export interface HeldBodyOptions {
  /** The process goes on when its client has left, so the source can be let finish. */
  outlivesClient: boolean;
}

/** Passes a body on, and ends the run before it ends the body: the platform may freeze us after that. */
export class HeldBody {
  readonly stream: ReadableStream;
  /** Resolves once the run has ended, however it did. */
  readonly released: Promise<void>;

  readonly #run: Run;
  readonly #source: BodyReader;
  readonly #options: HeldBodyOptions;
  readonly #readerMoved = new Alarm();
  #output!: ReadableStreamDefaultController;
  #onReleased!: () => void;
  #isEnding = false;
  /** How much more is read and dropped, once the stream has been cancelled. */
  #roomAfterCancel: number | undefined;
  #departure: { reason: unknown; timer: Timer } | undefined;

  constructor(run: Run, source: BodyReader, options: HeldBodyOptions) {
    this.#run = run;
    this.#source = source;
    this.#options = options;
    this.released = new Promise((resolve) => {
      this.#onReleased = resolve;
    });
    this.stream = new ReadableStream(
      {
        start: (controller) => {
          this.#output = controller;
        },
        pull: () => this.#readerMoved.ring(),
        cancel: (reason) => this.#onCancel(reason),
      },
      { highWaterMark: READ_AHEAD_BYTES, size: sizeOf },
    );
    const { signal } = run.lease;
    signal.addEventListener("abort", () => {
      // A loss found by the release comes after the work, and `finish` judges it.
      if (this.#isEnding) return;
      this.#output.error(signal.reason);
      this.stop(signal.reason);
    });
    this.#readAhead().catch((error: unknown) => this.stop(error, { cancelled: false }));
  }

  /**
   * Nobody will read on. A source such as Hono's `streamText` works on after a cancel, with no sign of its end,
   * so it first gets one `ttl` to finish under the lock.
   */
  onClientGone(reason: unknown): void {
    if (this.#isEnding) return;
    this.#departure ??= { reason, timer: setBackgroundTimer(() => this.stop(reason), this.#run.ttl) };
    this.#readerMoved.ring();
  }

  /** Cancels the source, and then releases. By default it is the reader that has gone, and no fault of the work's. */
  stop(reason: unknown, { cancelled = true } = {}): Promise<void> {
    return this.#end(async () => {
      await this.#source.cancel(reason).catch(() => {});
      // This aborts the signal first, for a source that goes on working after its `cancel`.
      await this.#run.fail({ error: reason, cancelled });
      throw reason;
    });
  }

  async #onCancel(reason: unknown): Promise<void> {
    this.#roomAfterCancel = READ_AHEAD_BYTES;
    if (this.#options.outlivesClient) this.onClientGone(reason);
    else await this.stop(reason);
  }

  async #readAhead(): Promise<void> {
    for (;;) {
      // Before the look for room, since the end of the body needs none.
      const { done, value } = await this.#source.read();
      if (done) return this.#end(() => this.#run.finish());
      while (this.#room <= 0 && !this.#isEnding) await this.#waitForReader();
      if (this.#isEnding) return;
      if (this.#roomAfterCancel === undefined) this.#output.enqueue(value);
      else this.#roomAfterCancel -= sizeOf(value);
    }
  }

  get #room(): number {
    return this.#roomAfterCancel ?? this.#output.desiredSize ?? 0;
  }

  async #waitForReader(): Promise<void> {
    if (this.#departure) return this.stop(this.#departure.reason);
    const room = this.#room;
    const rang = await this.#readerMoved.sleep(this.#run.ttl, { inBackground: true });
    if (!rang && this.#room === room) await this.stop(new Error("The response went unread for one ttl"));
  }

  /** Only the first end counts. Where it throws so does the body, since a reader must not take a part for the whole. */
  #end(endRun: () => Promise<void>): Promise<void> {
    if (this.#isEnding) return this.released;
    this.#isEnding = true;
    clearTimeout(this.#departure?.timer);
    this.#readerMoved.ring();
    endRun()
      .then(() => this.#roomAfterCancel === undefined && this.#output.close())
      .catch((error: unknown) => this.#output.error(error))
      .finally(this.#onReleased);
    return this.released;
  }
}
