const REFUSAL = new RegExp(
  [
    "WRONGPASS|NOPERM|NOAUTH|Unauthorized",
    "ERR max (daily )?request",
    "ERR max (key|single record) size",
    "ERR DB capacity",
    "ERR This database has (been suspended|reached current)",
    "temporarily rate-limited",
    "ERR unknown",
  ].join("|"),
  "i",
);

/** Whether asking again will not help, as with a wrong token or a spent quota. The same over REST and TCP. */
export const isRefusal = (reason: string): boolean => REFUSAL.test(reason);

export const EVICTS =
  "the server evicts keys and its memory is nine tenths full, so it may drop a lock that is held. " +
  "Set maxmemory-policy to noeviction, or pass allowEviction: true";

export const isShortOfMemory = (reason: string): boolean => reason === EVICTS || /\bOOM\b/.test(reason);

/** The store has no room for more, whatever the command was. */
export const isFull = (reason: string): boolean => isShortOfMemory(reason) || /\bDB capacity\b/i.test(reason);

export const isTooLarge = (reason: string): boolean => /^ERR max request size/i.test(reason);

const LONGEST_REASON = 200;

/** An error's text can go on with the request's body, a credential or a URL, so it is cut before them. */
export const withoutSecrets = (text: string): string =>
  text
    .replace(/(,? (command was|with args)|(?<=response body):|\W*Bearer|\w+:\/\/|\W*\[\\?"EVAL).*/s, "")
    .slice(0, LONGEST_REASON);
