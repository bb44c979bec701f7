/** A promise that knows whether anybody has asked for its outcome, and is never an unhandled rejection. */
class Watched<Value> extends Promise<Value> {
  isHeeded = false;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  static of<Value>(promise: Promise<Value>): Watched<Value> {
    const watched = new Watched<Value>((resolve) => resolve(promise));
    watched.catch(() => {});
    watched.isHeeded = false;
    return watched;
  }

  // `await` comes through here too, since this is not a plain promise.
  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<Fulfilled = Value, Rejected = never>(
    onFulfilled?: ((value: Value) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.isHeeded = true;
    return super.then(onFulfilled, onRejected);
  }
}

/** The promises that the work was given, until it is known whether it has heeded those that failed. */
export class Promises {
  readonly #pending = new Set<Promise<unknown>>();
  readonly #failed: { watched: Watched<unknown>; error: unknown }[] = [];

  watch<Value>(promise: Promise<Value>): Promise<Value> {
    const watched = Watched.of(promise);
    const settled: Promise<unknown> = promise
      .catch((error: unknown) => this.#failed.push({ watched, error }))
      .finally(() => this.#pending.delete(settled));
    this.#pending.add(settled);
    return watched;
  }

  get unheeded(): { error: unknown } | undefined {
    return this.#failed.find(({ watched }) => !watched.isHeeded);
  }

  /** Waits for all, and rejects like the first that has failed unheeded. */
  async settle(): Promise<void> {
    await Promise.all(this.#pending);
    if (this.unheeded) throw this.unheeded.error;
  }
}
