// scripts/bundle-engine.mjs builds these into the package, because npm refuses js-redis-server beside ioredis 6.
export {
  createRedisCommandExecutor,
  createRedisLuaRuntime,
  RedisResult,
  RedisServerState,
  RedisValue,
  Resp2Server,
} from "js-redis-server/core";
