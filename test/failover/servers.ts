// Real Redis servers on loopback that can fail over. Typed and free of the test runner, so that any program can use them.
import { setTimeout as sleep } from "node:timers/promises";
import { startLocalUpstash } from "../../src/local/index.js";
import { type Hop, startHop } from "./servers-hop.js";
import { changePlaces, follow, type Group, type GroupOptions, harm, startTwo } from "./servers-node.js";

export { startCluster } from "./servers-cluster.js";
export { startHop } from "./servers-hop.js";
export { eventually, type Failover, follow, type Group, type RedisNode, startNode } from "./servers-node.js";
export { startSentinelGroup } from "./servers-sentinel.js";

/** How long a primary that is cut off goes on taking writes before it is replaced. */
const TIME_TO_NOTICE = 500;

export interface Pair extends Group {
  /** The one address of the primary, like a name in DNS: a failover moves it, and leaves open connections alone. */
  readonly address: Hop;
  readonly url: string;
  /** The REST server in front of it, which moves as a whole. */
  readonly rest: { url: string; token: string };
  stop(): Promise<void>;
}

/** A primary and its replica, behind one address and behind the REST server. */
export async function startPair(options: GroupOptions = {}): Promise<Pair> {
  const [primary, replica] = await startTwo(options);
  const [address, behindRest] = [await startHop(primary.hop.target), await startHop(primary.hop.target)];
  const { url, token, close } = await startLocalUpstash({ redisUrl: behindRest.url });
  const pair: Pair = {
    primary,
    replica,
    address,
    url: address.url,
    rest: { url, token },
    async failOver(how) {
      await harm(pair.primary, how);
      if (how === "cut off") await sleep(TIME_TO_NOTICE);
      await pair.replica.admin.replicaof("NO", "ONE");
      changePlaces(pair);
      address.target = behindRest.target = pair.primary.hop.target;
      behindRest.drop();
    },
    restore: () => follow(pair.replica, pair.primary),
    async stop() {
      await close();
      for (const hop of [address, behindRest]) hop.close();
      await Promise.all([primary.stop(), replica.stop()]);
    },
  };
  return pair;
}
