// A mutant replaces `find`, which must occur exactly once in its `file`, with `put`. `caughtBy` names the test that must
// then fail: its file under test/, and a part of its name.
import { BATCH_MUTANTS } from "./batch.js";
import { COMMIT_MUTANTS } from "./commit.js";
import { LOCK_MUTANTS } from "./lock.js";
import { ONCE_MUTANTS } from "./once.js";
import { REPLICA_MUTANTS } from "./replica.js";
import { TRANSACTION_MUTANTS } from "./transaction.js";

export const MUTANTS = [
  ...LOCK_MUTANTS,
  ...COMMIT_MUTANTS,
  ...ONCE_MUTANTS,
  ...BATCH_MUTANTS,
  ...TRANSACTION_MUTANTS,
  ...REPLICA_MUTANTS,
];
