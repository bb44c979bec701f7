import { isLockError, type LockError } from "../../core/base/errors.js";

/** Another library's error may have one of our codes. Without a status, its answer would be a 200. */
export const hasAnswer = (error: unknown): error is LockError =>
  isLockError(error) && typeof error.statusCode === "number";

const GONE = 410;

/** A step has come after its reservation's end. Of all that a handler may throw, only this is sure to be its caller's doing. */
export const isReservationOver = (error: unknown): error is LockError =>
  isLockError(error, "LOCK_LOST") && error.statusCode === GONE;

/** Work that answers 5xx has failed, so it may be tried again at once, whatever `minHold` says. */
export const isFailure = (status: unknown): boolean => Number(status) >= 500;

/** Work that answers 4xx has turned the request down, so its sender may mend it and try again. */
export const isRefusal = (status: unknown): boolean => Number(status) >= 400 && !isFailure(status);

export const REQUEST_TIMEOUT = 408;
export const GATEWAY_TIMEOUT = 504;
/** By nginx's convention, the client left before it was answered. */
export const CLIENT_LEFT = 499;
