import type { Vacate } from "../../base/limiter.js";
import { Alarm } from "../../base/time.js";
import type { Ticket } from "../ticket.js";
import { HandOff } from "./hand-off.js";

/** What a waiter knows of its hints. */
export interface HintState {
  stream: "closed" | "opening" | "open" | "failed";
  /** The stream was open when the last request left, so no hint since then can have passed it by. */
  wasOpenAtAsk: boolean;
  /** Something has come since the last request left. Push may be absent, silent or cut, so it proves itself each time. */
  arriving: boolean;
  /** The fewest ahead that a hint has told of since the last request left. It may be newer than the reply. */
  ahead: number;
}

/** One waiter's stream of hints. It holds a connection, so it opens only when asked to and when there is room. */
export class Hints implements HintState {
  stream: HintState["stream"] = "closed";
  wasOpenAtAsk = false;
  arriving = false;
  ahead = Infinity;
  readonly handOff = new HandOff();

  readonly #ticket: Ticket;
  readonly #alarm = new Alarm();
  #vacate: Vacate | undefined;
  #closeStream: (() => void) | undefined;

  constructor(ticket: Ticket) {
    this.#ticket = ticket;
  }

  open(): void {
    const { transport, streams } = this.#ticket.store;
    if (this.stream !== "closed" || !transport.subscribe) return;
    this.#vacate = streams.tryEnter();
    if (!this.#vacate) return;
    this.stream = "opening";
    this.#closeStream = this.#ticket.listen({
      onOpen: () => this.#settle("open"),
      onError: () => this.#settle("failed"),
      onMessage: (message) => {
        const [ahead, ...news] = message.split(" ");
        if (message !== "echo") this.ahead = Math.min(this.ahead, Number(ahead) || 0);
        this.handOff.hear(news);
        this.arriving = true;
        this.#alarm.ring();
      },
    });
  }

  /** A request leaves, whose reply will be newer than all that has been heard. */
  reset(): void {
    this.wasOpenAtAsk = this.stream === "open";
    this.arriving = false;
    this.ahead = Infinity;
  }

  /** Resolves to whether there was news within `ms`. */
  next(ms: number, signal: AbortSignal | undefined): Promise<boolean> {
    return this.#alarm.sleep(ms, { signal });
  }

  close(): void {
    this.#closeStream?.();
    this.#vacate?.();
    this.#closeStream = this.#vacate = undefined;
    this.stream = "closed";
  }

  #settle(stream: "open" | "failed"): void {
    if (this.stream === "closed") return;
    this.stream = stream;
    if (stream === "failed") {
      this.arriving = false;
      this.#vacate?.();
    }
    this.#alarm.ring();
  }
}
