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
export type { Field, Key, Keys, Path, Readable } from "./core/key-types.js";
export { path } from "./core/keys.js";
export type { Blocker, LockMode, LockState, TicketInfo } from "./core/lock-state.js";
export { createLocks } from "./core/locks.js";
export { field } from "./core/places.js";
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
  Keep,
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
  SetOptions,
  StepLease,
  StepOptions,
  TakeOptions,
  Transaction,
  TransactionOnceOptions,
  TransactionOptions,
  TransactionWork,
  UpstashClient,
} from "./core/types.js";
