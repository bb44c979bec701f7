import { Redis as UpstashRedis } from "@upstash/redis";
import * as ioredis5 from "ioredis";
import * as ioredis6 from "ioredis6";
import { createLocks } from "lockstile";
import { overTcp } from "lockstile/tcp";
import * as nodeRedis5 from "redis";
import * as nodeRedis6 from "redis6";

overTcp(new ioredis5.Redis());
overTcp(new ioredis5.Cluster([]));
overTcp(new ioredis6.Redis());
overTcp(new ioredis6.Cluster([]));
overTcp(nodeRedis5.createClient());
overTcp(nodeRedis5.createClient({ RESP: 3 }));
overTcp(nodeRedis5.createCluster({ rootNodes: [] }));
overTcp(nodeRedis5.createSentinel({ name: "a", sentinelRootNodes: [] }));
overTcp(nodeRedis6.createSentinel({ name: "a", sentinelRootNodes: [] }));
overTcp(nodeRedis6.createClient());
overTcp(nodeRedis6.createCluster({ rootNodes: [] }));
overTcp(await nodeRedis6.createClient().connect());

declare const named: [nodeRedis5.RedisClientType, nodeRedis6.RedisClientType, nodeRedis6.RedisClusterType];
named.map(overTcp);

// @ts-expect-error The client must be awaited.
overTcp(nodeRedis6.createClient().connect());
// @ts-expect-error A pool is not supported.
overTcp(nodeRedis6.createClientPool());
// @ts-expect-error The REST client needs no wrapper.
overTcp(UpstashRedis.fromEnv());
// @ts-expect-error A TCP client needs one.
createLocks({ redis: new ioredis5.Redis() });
