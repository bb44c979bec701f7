export {
  isLockError,
  LockBatchError,
  LockBusyError,
  LockCommitError,
  LockError,
  type LockErrorCode,
  LockKeyError,
  LockLostError,
  LockMismatchError,
  LockResultError,
  LockUnavailableError,
} from "./core/errors.js";
export type { Jsonified } from "./core/json.js";
export type { Key, Keys, Path } from "./core/key-types.js";
export { path } from "./core/keys.js";
export type { Blocker, LockMode, LockState, TicketInfo } from "./core/lock-state.js";
export { createLocks } from "./core/locks.js";
export type { ReplicaStatus } from "./core/store/finding.js";
export type {
  AdoptOptions,
  BaseLease,
  BatchCall,
  BatchCallOptions,
  BatchLease,
  BatchOptions,
  BatchOutcome,
  BatchWork,
  CallName,
  CallOptions,
  CallOutcome,
  Command,
  Duration,
  ForgetOptions,
  Lease,
  ListOptions,
  LockEvent,
  LockOptions,
  Locks,
  LocksOptions,
  OnceLease,
  OnceOptions,
  Reservation,
  Reserved,
  StepLease,
  StepOptions,
  TakeOptions,
  Transaction,
  TransactionWork,
  UpstashClient,
} from "./core/types.js";
