// Who may hold what, over plain data. A capacity is 1, a limit, or Infinity when shared.

/** For so long the store remembers that a call is over, and refuses late copies of its requests. */
export const NOTES_LAST = 120_000;

/** A silent waiter keeps its place for at least the first of these, and at most the second. */
export const WAITER_LASTS = [2500, 2750];

/** A key stands free for so long before arrival order yields. */
export const PATIENCE = 3000;

/** Each segment is closed, so that one place is under another exactly when its text starts with the other's. */
export const placeOf = (segments) => segments.map((segment) => `<${segment}>`).join("");

export const covers = (ticket, place) => ticket.places.some((own) => place.startsWith(own));

export const touches = (ticket, place) =>
  ticket.places.some((own) => place.startsWith(own) || own.startsWith(place));

export const overlap = (one, other) => one.places.some((place) => touches(other, place));

export const shareKey = (one, other) => one.places.some((place) => other.places.includes(place));

export const isShared = ({ capacity }) => capacity === Infinity;

/** Whether a ticket may be held along with the others, which all overlap it. The smallest limit counts. */
export const fits = (ticket, others) =>
  others.every((other) => isShared(other) === isShared(ticket)) &&
  [ticket, ...others].every(({ capacity }) => others.length < capacity);

/** Whether two tickets can never be held together. */
export const conflict = (one, other) => overlap(one, other) && !fits(one, [other]);

export const waitersInTheWay = (ticket, ahead) =>
  ahead.filter((other) => !other.held && !(isShared(other) && isShared(ticket)));

/** The keys at which it stands behind these waiters. A path and its descendant meet at the path. */
export const contestedPlaces = (ticket, waiters) =>
  waiters
    .flatMap(({ places }) => places)
    .flatMap((theirs) => ticket.places.map((own) => [own, theirs].sort()))
    .filter(([upper, lower]) => lower.startsWith(upper))
    .map(([upper]) => upper);

export const names = (tickets) => tickets.map(({ name }) => name).join(", ");
