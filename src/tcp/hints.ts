import type { HintListener } from "../core/store/transport.js";
import type { OpenOptions, Subscriber } from "./driver.js";

/** Long enough to span the lulls on a busy key. Nobody else closes the connection, so it cannot stay for ever. */
const IDLE_TIME = 10_000;

export type OpenSubscriber = (options: Omit<OpenOptions, "address">) => Promise<Subscriber>;

type Subscribe = (channel: string, listener: HintListener) => () => void;

/** One connection and its listeners. Once it fails or has been idle, it is closed for good. */
class HintConnection {
  readonly #listeners = new Map<string, HintListener>();
  /** Each channel's last SUBSCRIBE or UNSUBSCRIBE, until it has been answered. */
  readonly #changes = new Map<string, Promise<void>>();
  readonly #closing = new AbortController();
  readonly #subscriber: Promise<Subscriber>;
  #hasOpened = false;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(open: OpenSubscriber) {
    this.#subscriber = open({
      signal: this.#closing.signal,
      onMessage: (channel, message) => this.#listeners.get(channel)?.onMessage(message),
      onClose: () => this.close(),
    });
    this.#subscriber.then(
      () => {
        this.#hasOpened = true;
      },
      () => this.close(),
    );
  }

  get isClosed(): boolean {
    return this.#closing.signal.aborted;
  }

  add(channel: string, listener: HintListener): void {
    clearTimeout(this.#idleTimer);
    this.#listeners.set(channel, listener);
    const isListening = (): boolean => this.#listeners.get(channel) === listener;
    this.#change(channel, "subscribe").then(
      () => isListening() && listener.onOpen(),
      () => isListening() && listener.onError(),
    );
  }

  remove(channel: string, listener: HintListener): void {
    if (this.#listeners.get(channel) !== listener) return;
    this.#listeners.delete(channel);
    this.#change(channel, "unsubscribe");
    if (this.#listeners.size > 0) return;
    // A socket that is still connecting keeps a process alive, whatever it is told.
    if (this.#hasOpened) this.#idleTimer = setTimeout(() => this.close(), IDLE_TIME).unref();
    else this.close();
  }

  /** One at a time for each channel, because node-redis loses a subscription that overlaps the end of the last. */
  #change(channel: string, command: keyof Subscriber): Promise<unknown> {
    const change = Promise.all([this.#subscriber, this.#changes.get(channel)]).then(([subscriber]) =>
      subscriber[command](channel),
    );
    const forget = (): void => {
      if (this.#changes.get(channel) === settled) this.#changes.delete(channel);
    };
    const settled = change.then(forget, forget);
    this.#changes.set(channel, settled);
    return change;
  }

  close(): void {
    clearTimeout(this.#idleTimer);
    const listeners = [...this.#listeners.values()];
    this.#listeners.clear();
    this.#closing.abort();
    for (const listener of listeners) listener.onError();
  }
}

/** Carries all channels on one connection, which is opened when a waiter needs it. */
export function sharedSubscriptions(
  open: OpenSubscriber,
  onBreak: (listener: () => void) => unknown,
): Subscribe {
  let current: HintConnection | undefined;
  // It would not notice by itself that it has fallen silent, or is left on a former primary.
  onBreak(() => current?.close());
  return (channel, listener) => {
    if (!current || current.isClosed) current = new HintConnection(open);
    const connection = current;
    connection.add(channel, listener);
    return () => connection.remove(channel, listener);
  };
}
