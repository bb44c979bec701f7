// A script and its WAIT must share a connection, which a cluster client does not promise. So the library routes them.

import { type Stopwatch, stopwatch, within } from "../core/base/time.js";
import { hashTagOf } from "../core/store/home.js";
import type { ScriptCall } from "../core/store/transport.js";
import { type Address, type ClusterDriver, toEndpoint } from "./driver.js";
import type { Links } from "./links.js";
import type { Page, Routes } from "./routes.js";
import { SLOTS, slotOf } from "./slot.js";

/** So many nodes are asked for the map, of which one may be down. */
const NODES_ASKED = 2;
const LONGEST_LOOKUP = 1000;
/** While a node is down, each try of each call would have the map looked up. */
const MAP_IS_FRESH = 100;
const MOST_REDIRECTS = 3;
/** Enough to find a key for a node that has a hundred slots. */
const MOST_NAMES = 4096;

type SlotRange = [first: number, last: number, primary: [host: string | null, port: number]];

function pick<Item>(items: readonly Item[], count: number): Item[] {
  const from = Math.floor(Math.random() * items.length);
  return [...items.slice(from), ...items.slice(0, from)].slice(0, count);
}

export class ClusterRoutes implements Routes {
  readonly #cluster: ClusterDriver;
  readonly #links: Links;
  /** By slot. */
  #primaries: (Address | undefined)[] = [];
  #lookup: Promise<void> | undefined;
  #sinceLookup: Stopwatch = () => Infinity;

  constructor(cluster: ClusterDriver, links: Links) {
    this.#cluster = cluster;
    this.#links = links;
  }

  async run(call: ScriptCall): Promise<unknown> {
    const slot = slotOf(call.keys[0] ?? "");
    for (let redirects = 0; ; redirects++) {
      const address = await this.#primaryOf(slot, call.timeout);
      try {
        return await this.#links.to(address, call.timeout).run(call);
      } catch (error) {
        const [, host, port] = /^MOVED \d+ (.*):(\d+)$/.exec((error as Error).message) ?? [];
        if (!port || redirects === MOST_REDIRECTS) throw error;
        this.#primaries[slot] = this.#reach(host, port, address);
      }
    }
  }

  /** Goes through the primaries in turn. The cursor is the one of the first, followed by all that are left. */
  async scan(cursor: string, options: string[]): Promise<Page> {
    if (cursor === "0") await this.#lookUp();
    const [own, address, ...others] = cursor === "0" ? ["0", ...this.#allPrimaries()] : cursor.split(" ");
    if (!address) throw new Error("CLUSTERDOWN no node has any slot");
    const [next, keys] = (await this.#links.to(address).send(["SCAN", String(own), ...options])) as Page;
    return [[next, ...(next === "0" ? others : [address, ...others])].join(" "), keys];
  }

  /** A cluster passes each message to all its nodes. Chance keeps a failed one from being picked every time. */
  async anyNode(): Promise<Address | undefined> {
    if (!this.#primaries.length) await this.#lookUp();
    return pick(this.#allPrimaries(), 1)[0];
  }

  /** The first of `name`, `name:1` and so on. A name with a hash tag has only one slot. */
  keyOn(address: Address | undefined, name: string): string {
    if (hashTagOf(name) !== undefined || !this.#primaries.includes(address)) return name;
    for (let number = 0; number < MOST_NAMES; number++) {
      const key = number ? `${name}:${number}` : name;
      if (this.#primaries[slotOf(key)] === address) return key;
    }
    return name;
  }

  #allPrimaries(): Address[] {
    return [...new Set(this.#primaries)].filter((address) => address !== undefined);
  }

  async #primaryOf(slot: number, timeout: number | undefined): Promise<Address> {
    const known = this.#primaries[slot];
    if (!known) await this.#lookUp();
    else if (this.#links.isBroken(known, timeout) && this.#sinceLookup() > MAP_IS_FRESH) {
      await this.#lookUp(known).catch(() => {});
    }
    const address = this.#primaries[slot];
    if (!address) throw new Error("CLUSTERDOWN no node has the lock's slot");
    return address;
  }

  /** A primary that is in `doubt` is not asked, since it would be the last to hear that it has been replaced. */
  #lookUp(doubt?: Address): Promise<void> {
    const lookUp = async (): Promise<void> => {
      const nodes = [...new Set([...(await this.#cluster.nodes()), ...this.#allPrimaries()])];
      const others = nodes.filter((address) => address !== doubt);
      const maps = pick(others.length ? others : nodes, NODES_ASKED).map((address) => this.#mapFrom(address));
      const first = Promise.any(maps).catch(({ errors }: AggregateError) => Promise.reject(errors[0]));
      const map = await within(LONGEST_LOOKUP, first, { inBackground: true });
      if (!map) throw new Error("no node of the cluster answers");
      this.#primaries = map;
    };
    this.#lookup ??= lookUp().finally(() => {
      this.#lookup = undefined;
      this.#sinceLookup = stopwatch();
    });
    return this.#lookup;
  }

  async #mapFrom(node: Address): Promise<(Address | undefined)[]> {
    const ranges = (await this.#links.to(node).send(["CLUSTER", "SLOTS"])) as SlotRange[];
    const primaries = new Array<Address | undefined>(SLOTS);
    for (const [first, last, [host, port]] of ranges) {
      primaries.fill(this.#reach(host, port, node), Number(first), Number(last) + 1);
    }
    return primaries;
  }

  /** A node that is named without a host is on that of the node which named it. */
  #reach(host: string | null | undefined, port: string | number, namedBy: Address): Address {
    return this.#cluster.translate(`${host || toEndpoint(namedBy).host}:${port}`);
  }
}
