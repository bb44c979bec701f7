import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../failover/servers.js";
import { codeUnder, exampleText, load, setEnv } from "../recipes/support.js";
import { useRedis } from "./support.js";

const redis = useRedis();

async function connect(code, url) {
  setEnv({ REDIS_URL: url });
  const exported = await load(code, {});
  onTestFinished(() => exported.client.disconnect());
  return exported;
}

test.each(["With ioredis", "With node-redis"])('the example "%s" excludes a REST caller', async (heading) => {
  const { locks } = await connect(codeUnder("tcp", heading), redis.url);
  expect(await locks.run("a", () => redis.rest.tryAcquire("a"))).toBeNull();
});

test("the cluster's example sells what there is", async () => {
  const cluster = await startCluster();
  onTestFinished(cluster.stop);
  const { client, sellOne } = await connect(exampleText("cluster.ts"), cluster.url);
  await client.set("stock:{tea}", 2);
  const sold = await Promise.all(["tea", "tea", "tea"].map(sellOne));
  expect([sold.toSorted(), await client.get("stock:{tea}")]).toEqual([[false, true, true], "0"]);
});
