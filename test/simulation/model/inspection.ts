import { placeOf, touches } from "./rules.js";

/** Tickets that arrive in one millisecond can push each other's time of arrival into the next. */
const AGE_ERROR = 2;

const placeOfKey = (key) => placeOf(key.segments ?? [key]);

/** One call of `inspect`. Its result must agree with the model at some moment when the store was read. */
export class Inspection {
  #views = [];

  constructor(run, place) {
    this.run = run;
    this.place = place;
  }

  noteLook() {
    const { all, now } = this.run.ledger;
    const near = all.filter((ticket) => touches(ticket, this.place) && now < ticket.end);
    const tickets = near.map((ticket) =>
      ticket.copy({ required: ticket.surelyStands(now), original: ticket }),
    );
    this.#views.push({ now, tickets });
  }

  judge(who, state) {
    const { history } = this.run;
    const show = (entries) => entries.map(({ label, state, age }) => `${label} ${state} ${age}`);
    const own = show([...state.holders, ...state.waiters]);
    const views = this.#views.filter((view) => this.#showsKey(view, state));
    history.check(views.length, "inspect", who, `${this.place} showed [${own}]`);
    const agrees = views.some((view) => this.#showsRelatives(view, state.blockedBy));
    history.check(agrees, "inspect", who, `${this.place} was blocked by [${show(state.blockedBy)}]`);
    if (state.blockedBy.length) history.count("outcome: inspect named a holder on a related path");
    for (const holder of state.holders) history.count(`outcome: inspect showed ${holder.state}`);
  }

  #isShownAs(ticket, entry, now) {
    // A store that has lost its clock or its counter can be wrong about age.
    const isAgeRight =
      this.run.ledger.loss.kind ||
      (entry.age <= now - ticket.earliestTime && entry.age >= now - ticket.latestTime - AGE_ERROR);
    return (
      entry.label === ticket.name &&
      entry.limit === ticket.capacity &&
      entry.state === ticket.state(now) &&
      (!ticket.held || entry.token === ticket.token) &&
      isAgeRight
    );
  }

  #showsKey({ now, tickets }, { holders, waiters }) {
    const here = tickets.filter(({ places }) => places.includes(this.place));
    const shown = [...holders, ...waiters];
    const isShownAs = (ticket, entry) =>
      ticket.held === holders.includes(entry) && this.#isShownAs(ticket, entry, now);
    if (here.some((ticket) => ticket.required && !shown.some((entry) => isShownAs(ticket, entry))))
      return false;
    // The offers of a transaction share a label, and a rollback can bring an earlier one back, so each is tried.
    const matchesRest = (matches) => {
      const at = matches.length;
      const isInOrder = (ticket) =>
        at <= holders.length || matches[at - 1].earliestArrival < ticket.latestArrival;
      const fitsNext = (ticket) =>
        !matches.includes(ticket) && isShownAs(ticket, shown[at]) && isInOrder(ticket);
      return (
        at === shown.length || here.some((ticket) => fitsNext(ticket) && matchesRest([...matches, ticket]))
      );
    };
    return matchesRest([]);
  }

  #showsRelatives({ now, tickets }, entries) {
    const { ledger } = this.run;
    const isRelative = (place) => place !== this.place && touches({ places: [place] }, this.place);
    const holders = tickets.filter(({ held, places }) => held && places.some(isRelative));
    const isDescribed = (ticket, entry) =>
      isRelative(placeOfKey(entry.key)) &&
      ticket.claim.places.includes(placeOfKey(entry.key)) &&
      this.#views.some((view) => view.now >= now && this.#isShownAs(ticket, entry, view.now));
    // A descendant's key and label take a second request, by which time it may have changed or ended.
    const mayHaveChanged = (ticket) =>
      ledger.loss.kind || ticket.version !== ticket.original.version || ticket.end <= this.#views.at(-1).now;
    const isTrue = (entry) =>
      holders.some(
        (ticket) => ticket.token === entry.token && (isDescribed(ticket, entry) || mayHaveChanged(ticket)),
      );
    const isNamed = (ticket) =>
      !ticket.required ||
      ticket.hidden ||
      ticket.places.includes(this.place) ||
      entries.some((entry) => entry.token === ticket.token);
    return entries.every(isTrue) && holders.every(isNamed);
  }
}
