// The two Lua engines that scripts are timed on.
import { Redis } from "ioredis";
import { startGopher } from "../test/gopher/start.js";
import type { Rig } from "./rig.js";

export interface Engine {
  admin: Redis;
  /** The mean time of the scripts that `work` runs, in microseconds. */
  timeScripts(work: () => Promise<unknown>): Promise<number>;
}

export const redisEngine = ({ admin, resetCounts }: Rig): Engine => ({
  admin,
  async timeScripts(work) {
    await resetCounts();
    await work();
    return Number(/cmdstat_evalsha:.*usec_per_call=([\d.]+)/.exec(await admin.info("commandstats"))?.[1]);
  },
});

/** Leaves out the scripts' commands, which cross a socket here and would not on Upstash. */
export async function withGopherEngine<Result>(use: (engine: Engine) => Promise<Result>): Promise<Result> {
  const gopher = await startGopher({ countSteps: false });
  const admin = new Redis(gopher.url);
  try {
    return await use({
      admin,
      async timeScripts(work) {
        await gopher.takeUsage();
        await work();
        const { luaMicroseconds, scripts } = await gopher.takeUsage();
        return luaMicroseconds / scripts;
      },
    });
  } finally {
    admin.disconnect();
    await gopher.stop();
  }
}
