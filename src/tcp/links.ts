import { DEFAULTS } from "../core/lock/settings.js";
import { Finding } from "../core/store/finding.js";
import type { Address, Driver } from "./driver.js";
import { Link } from "./link.js";

/** So that the resend of a request finds its silent connection replaced. A WAIT takes less. */
const SILENT_SHARE_OF_TIMEOUT = 3 / 4;

/** A key that starts with `name` and lies on that server. */
export type KeyOn = (address: Address | undefined, name: string) => string;

/** One client's links: one, or one for each node of a cluster. Each is opened when a request needs it. */
export class Links {
  readonly #driver: Driver;
  readonly #keyOn: KeyOn;
  readonly #links = new Map<Address | undefined, Link>();
  readonly #listeners = new Set<() => void>();

  constructor(driver: Driver, keyOn: KeyOn) {
    this.#driver = driver;
    this.#keyOn = keyOn;
  }

  /** There was one, and it has been given up. */
  isBroken(address: Address | undefined, timeout: number = DEFAULTS.timeout): boolean {
    return this.#links.get(address)?.isUsable(SILENT_SHARE_OF_TIMEOUT * timeout) === false;
  }

  to(address: Address | undefined, timeout?: number): Link {
    const last = this.#links.get(address);
    if (last && !this.isBroken(address, timeout)) return last;
    const onBreak = (): void => {
      for (const listener of this.#listeners) listener();
    };
    const link = new Link({
      driver: this.#driver,
      address,
      finding: last?.finding ?? new Finding({ isOfOneServer: address !== undefined }),
      keyHere: (name) => this.#keyOn(address, name),
      onBreak,
    });
    this.#links.set(address, link);
    return link;
  }

  readonly onBreak = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };
}
