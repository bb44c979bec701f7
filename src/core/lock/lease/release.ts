import type { LockError } from "../../base/errors.js";
import { stopwatch } from "../../base/time.js";
import { POLICIES } from "../../store/policies.js";
import { request } from "../../store/request.js";
import type { ReleaseOptions, Ticket } from "../ticket.js";

/** Gives a lease back, and goes on trying for as long as the store may still have it. */
export class Release {
  readonly held = stopwatch();

  readonly #ticket: Ticket;
  #confirmed = false;
  /** Once asked for, it stays so in every later release. */
  #dropMinHold = false;
  /** The one retry that is still wanted. */
  #retry: object | undefined;

  constructor(ticket: Ticket) {
    this.#ticket = ticket;
  }

  get confirmed(): boolean {
    return this.#confirmed;
  }

  /** The store has said that the lease is over. */
  confirm(): void {
    const { leaseToken: token, emit } = this.#ticket;
    this.#retry = undefined;
    if (!this.#confirmed) emit({ type: "released", token, held: this.held() });
    this.#confirmed = true;
  }

  /** Calls `onRevoked` if the lease turns out to have been ended by force. Never rejects. */
  async send(how: ReleaseOptions, onRevoked: () => void): Promise<void> {
    const ticket = this.#ticket;
    const { settings } = ticket;
    this.#dropMinHold ||= how.dropMinHold;
    const release = (): Promise<"done" | "lost"> =>
      ticket.release({ ...how, dropMinHold: this.#dropMinHold });
    try {
      const outcome = await request(ticket.store, release, POLICIES.holder(settings));
      if (outcome === "lost") onRevoked();
      this.confirm();
    } catch (error) {
      this.retry(release, error as LockError);
    }
  }

  /** Reports a request that was to end the lease and failed, and repeats it without keeping the process alive. */
  retry(send: () => Promise<unknown>, error: LockError): void {
    const ticket = this.#ticket;
    const { settings, emit } = ticket;
    emit({ type: "releaseFailed", token: ticket.leaseToken, error });
    const retry = {};
    const since = stopwatch();
    const isWanted = (): boolean =>
      this.#retry === retry && (since() < settings.ttl || this.held() < settings.minHold);
    this.#retry = retry;
    ticket.store.cleanUp.add(() => send().then(() => this.confirm()), isWanted);
  }
}
