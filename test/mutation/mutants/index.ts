import { BATCH_MUTANTS } from "./batch.js";
import { CLIENT_MUTANTS } from "./client.js";
import { COMMIT_MUTANTS } from "./commits.js";
import { EVENT_MUTANTS } from "./events.js";
import { LEASE_MUTANTS } from "./lease.js";
import { ONCE_MUTANTS } from "./once.js";
import { QUEUE_MUTANTS } from "./queue.js";
import { REPLICA_MUTANTS } from "./replicas.js";
import { RUSH_MUTANTS } from "./rush.js";
import { SCRIPT_MUTANTS } from "./scripts.js";
import { TOKEN_MUTANTS } from "./tokens.js";

export const MUTANTS = [
  ...QUEUE_MUTANTS,
  ...SCRIPT_MUTANTS,
  ...LEASE_MUTANTS,
  ...COMMIT_MUTANTS,
  ...CLIENT_MUTANTS,
  ...ONCE_MUTANTS,
  ...BATCH_MUTANTS,
  ...RUSH_MUTANTS,
  ...TOKEN_MUTANTS,
  ...EVENT_MUTANTS,
  ...REPLICA_MUTANTS,
];
