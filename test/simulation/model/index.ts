// Hands each script that the store ran to the part of the model that judges it.
import { readCalls, readKey, readReply } from "../wire.js";
import { judgeCommit } from "./commits.js";
import { judgeCombine } from "./inbox.js";
import { judgeAdopt, judgeRead, judgeRelease, judgeRenew, judgeRevoke } from "./leases.js";
import { judgeForget, judgeOnce } from "./once.js";
import { judgeAcquire } from "./queue.js";
import { isStale } from "./requests.js";
import { judgeBeginStep, judgeEndReservation, judgeExtend, judgeReserve } from "./reservation.js";

const JUDGES = {
  acquire: judgeAcquire,
  once: judgeOnce,
  renew: judgeRenew,
  adopt: judgeAdopt,
  commit: judgeCommit,
  release: judgeRelease,
  combine: judgeCombine,
  poll: judgeCombine,
  read: judgeRead,
  forget: judgeForget,
  reserve: judgeReserve,
  beginStep: judgeBeginStep,
  extendReservation: judgeExtend,
  endReservation: judgeEndReservation,
};

export function judgeCommand(run, reply, exchange) {
  const { history, ledger, world } = run;
  const { request, process, claim } = exchange;
  if (reply instanceof Error) {
    history.check(reply.message.startsWith("NOSCRIPT"), "scripts run", process.name, reply.message);
    return history.record(process.name, "store: NOSCRIPT", request.action);
  }
  const step = { ...request, ...readReply(reply, request), ...readCalls(world.store.calls) };
  exchange.step = step;
  if (claim && isStale(run, request)) claim.hadStaleCopy = true;
  const detail =
    history.lines &&
    `token ${step.granted || step.token || "-"}, ttl ${step.ttl ?? "-"} ${step.intent ?? ""}`;
  history.record(
    claim?.name ?? process.name,
    `script: ${step.action} ${step.follows ? "follows" : step.foundChange ? "changed" : step.status}`,
    detail,
  );

  if (step.action === "look") for (const inspection of run.inspections) inspection.noteLook();
  else if (step.action === "revoke") judgeRevoke(run, step);
  else if (claim) JUDGES[step.action](run, claim, step);

  if (step.status === "held") claim.ticketTokens.set(step.fence, step.granted);
  if (step.ttl) claim.noteTerm(step);
  ledger.horizon = Math.max(ledger.horizon, ledger.now, ledger.tickets.get(claim)?.end ?? 0);
  judgeExpiries(run, step.calls);
}

function judgeExpiries({ history, world }, calls) {
  const keys = calls.flatMap(([name, key, target]) => (/^(RENAME|COPY)$/.test(name) ? [key, target] : [key]));
  for (const key of new Set(keys.map(String))) {
    const { kind = "counter" } = readKey(key);
    if (kind === "backup") history.check(!world.store.peek(key), "nothing left", key, "outlived its commit");
    else if (kind !== "counter")
      history.check(!world.store.neverExpires(key), "nothing left", key, "has no expiry");
  }
}
