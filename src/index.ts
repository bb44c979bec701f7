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
} from "./core/base/errors.js";
export type { ReplicaStatus } from "./core/base/events.js";
export type { Jsonified } from "./core/base/json.js";
export type { Field, Key, Keys, Path, Readable } from "./core/base/key-types.js";
export { path } from "./core/base/keys.js";
export type { Blocker, LockMode, LockState, TicketInfo } from "./core/base/lock-state.js";
export { field } from "./core/base/places.js";
export { createLocks } from "./core/locks.js";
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
