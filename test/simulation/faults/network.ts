import { noteAnswer, noteRequest, noteReset } from "../model/requests.js";
import { CREDENTIAL } from "../world/process.js";

const refusal = (status, error) => ({ status, text: JSON.stringify({ error }) });
const UNAUTHORIZED = refusal(401, "WRONGPASS invalid or missing auth token");
const OVER_QUOTA = refusal(429, "ERR max requests limit exceeded. Limit: 500000, Usage: 500000");
const THROTTLED = refusal(429, "Too Many Requests");
const BROKEN = refusal(500, "ERR internal error");
/** A proxy that quotes the request, which must not find its way into an error. */
const gatewayPage = (status, { body }) => ({ status, text: `<html>Bearer ${CREDENTIAL} ${body}</html>` });

/**
 * Each fault gets the means to steer one request. `arrive(delay, then)` takes it to the store, `reply(answer, delay)`
 * and `reset()` go back to the client, `stray(delay)` delivers a copy that the client knows nothing of.
 */
export const NETWORK_FAULTS = {
  "request lost": ({ reset }) => reset(),
  "reply lost": ({ arrive, reset }) => arrive(0, reset),
  "request hangs": () => {},
  "reply hangs": ({ arrive }) => arrive(0, () => {}),
  "request delayed": ({ arrive, reply, delay }) => arrive(delay, reply),
  "reply delayed": ({ arrive, reply, delay }) => arrive(0, (answer) => reply(answer, delay)),
  "request duplicated": ({ arrive, reply, stray, delay }) => {
    arrive(0, reply);
    stray(delay);
  },
  "reset, and arrives later": ({ reset, stray, delay }) => {
    reset();
    stray(delay);
  },
  "401": ({ reply }) => reply(UNAUTHORIZED),
  "429 over quota": ({ reply }) => reply(OVER_QUOTA),
  "429 throttled": ({ reply }) => reply(THROTTLED),
  "500": ({ reply }) => reply(BROKEN),
  "502 after it ran": ({ arrive, reply, exchange }) => arrive(0, () => reply(gatewayPage(502, exchange))),
  "504, and arrives later": ({ arrive, reply, exchange, delay }) => {
    reply(gatewayPage(504, exchange));
    arrive(delay, () => {});
  },
  "body cut": ({ arrive, reply }) => arrive(0, ({ status }) => reply({ status, cut: true })),
  "body half JSON": ({ arrive, reply }) =>
    arrive(0, ({ status, text }) => reply({ status, text: text.slice(0, -3) })),
  "body not JSON": ({ reply, exchange }) => reply(gatewayPage(200, exchange)),
  "body without a result": ({ reply }) => reply({ status: 200, text: "{}" }),
};

const OUTAGES = ["request lost", "request hangs", "reply hangs", "401", "429 throttled", "500"];

/** Faults that the client must get over without the caller noticing, when they come one at a time. */
const HICCUPS = ["request lost", "reply lost", "500", "502 after it ran", "body cut"];

/** The store keeps a batch's answer of over so many bytes for a short time only, once it has been collected. */
const LARGE_ANSWER = 512;
/** The longest for which a caller goes on asking for its answer. */
const LONGEST_OUTAGE = 12_000;

export function injectNetworkFaults(run) {
  const { world, scenario, history } = run;
  const { clock, random, network } = world;
  let outage = { until: 0, fault: "", only: undefined };
  let sent = 0;

  function chooseFault(process) {
    if (run.healed) return undefined;
    if (clock.now >= outage.until && random.chance(scenario.outageRate)) {
      const only = random.chance(0.6) ? process : undefined;
      outage = { until: clock.now + random.anyScale(200, 8000), fault: random.pick(OUTAGES), only };
      history.record(process.name, only ? "fault: process cut off" : "fault: store down");
    }
    if (clock.now < outage.until && (outage.only ?? process) === process) return outage.fault;
    return random.chance(scenario.networkFaultRate) ? random.pick(scenario.networkFaults) : undefined;
  }

  function controls(exchange, client) {
    const serial = ++sent;

    const apply = () => {
      if (serial < client.lastArrived) history.count("fault: requests reordered");
      client.lastArrived = Math.max(client.lastArrived, serial);
      exchange.step = undefined;
      return { ...exchange.apply(), step: exchange.step };
    };
    exchange.onAnswer = (answer) => noteAnswer(run, exchange, answer);
    const reset = () => {
      noteReset(run, exchange);
      clock.after(network.oneWay(), exchange.fail);
    };
    const serve = (then) =>
      run.failovers ? run.failovers.confirm(exchange, apply(), then, reset) : then(apply());
    return {
      exchange,
      arrive: (delay, then) => clock.after(network.oneWay() + delay, () => serve(then)),
      stray: (delay) => clock.after(network.oneWay() + delay, apply),
      reply: (answer, delay = 0) => clock.after(network.oneWay() + delay, () => exchange.answer(answer)),
      reset,
    };
  }

  /** Loses a reply that brings a large answer, and pauses its caller for seconds. */
  function replyUnlessLarge({ reply, reset }, client, answer) {
    const isLarge = answer.step?.status === "answered" && answer.text.length > LARGE_ANSWER;
    if (!isLarge || run.healed || client.finished) return reply(answer);
    history.record(client.process.name, "fault: paused over a lost answer");
    client.pause(random.between(2500, LONGEST_OUTAGE));
    reset();
  }

  network.carry = (exchange) => {
    noteRequest(run, exchange);
    history.check(sent < 50_000, "liveness", exchange.process.name, "the requests never end");
    const client = run.clients.get(exchange.process);
    const steer = controls(exchange, client);
    const fault = chooseFault(exchange.process);
    if (!fault && scenario.losesAnswers)
      return steer.arrive(0, (answer) => replyUnlessLarge(steer, client, answer));
    if (!fault) return steer.arrive(0, steer.reply);

    // A few delays test how long notes and receipts last, and some outlast them.
    const delay = random.chance(0.03) ? random.between(60_000, 150_000) : random.anyScale(5, 8000);
    history.record(exchange.process.name, `fault: ${fault}`, exchange.request.action);
    NETWORK_FAULTS[fault]({ ...steer, delay });
    // Nothing may depend on a stream, so trouble with one excuses nothing.
    if (exchange.subscribes) return;
    exchange.claim?.noteFault(fault);

    if (!HICCUPS.includes(fault) || clock.now < client.hiccupAt + 1000)
      client.troubledUntil = Math.max(client.troubledUntil, clock.now);
    client.hiccupAt = clock.now;
  };
}
