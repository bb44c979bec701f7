// The only reasons for which a promise may be seen to fail without a violation. A run counts the cases of each.

export const EXCUSES = {
  /** The store was rolled back with no replica to cover it, evicted a key, or had its clock set. */
  lostWrites: "lost writes",
  /** A copy of a request arrived when the store no longer remembered its call. */
  lateCopy: "late copy",
  /** What a lost reply gave, a reservation or a result, ended before the resend. */
  lostReply: "lost reply",
  /** Its process was not running when its signal was due. */
  pausedHolder: "paused holder",
  /** `forceRelease` or `forget` was called under running work. */
  force: "ended by force",
};

/** A failover excuses nothing. It may undo only what nobody was told, which `Told` judges. */
export const excuseAfter = (loss) => loss !== "failover" && `${EXCUSES.lostWrites} (${loss})`;

/** The name under which a case is counted. */
export const excused = (excuse, problem) => `excused: ${excuse}: ${problem}`;
