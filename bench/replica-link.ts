// The way from a Redis to its replica. A process of its own, so that busy buyers add nothing to the lag.
import { startHop } from "../test/failover/servers-hop.js";

const hop = await startHop(Number(process.argv[2]));
hop.lag = Number(process.argv[3]);
process.send?.(hop.port);
process.on("disconnect", () => process.exit());
