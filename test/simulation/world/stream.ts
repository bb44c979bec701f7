/** Starts a subscription in a process. Returns the store's half: what to do when the request arrives there. */
export function openStream(network, process, channel, signal) {
  const { clock, store } = network;
  const arrived = [];
  let wakeReader = () => {};
  let lastArrival = 0;
  let unsubscribe;

  function receive(chunk) {
    arrived.push(chunk);
    wakeReader();
  }

  // One connection, so nothing overtakes.
  function send(chunk) {
    lastArrival = Math.max(lastArrival, clock.now + network.oneWay());
    clock.at(lastArrival, () => process.deliver(() => receive(chunk)));
  }

  const sendEvent = (event) => send({ done: false, value: Buffer.from(`data: ${event}\n\n`) });

  function detach() {
    unsubscribe?.();
    // Upstash bills the UNSUBSCRIBE too.
    if (network.streams.delete(stream)) store.billed++;
  }

  const stream = {
    cut() {
      detach();
      send({ done: true });
    },
  };

  const reader = {
    async read() {
      if (!arrived.length && !signal.aborted) {
        await new Promise((resolve) => {
          wakeReader = resolve;
        });
      }
      return signal.aborted ? { done: true } : arrived.shift();
    },
    async cancel() {},
  };

  process.streams.add(stream);
  signal.addEventListener("abort", () => {
    process.streams.delete(stream);
    detach();
    wakeReader();
  });

  return () => {
    if (network.push === "absent") return { status: 400, text: '{"error":"ERR unknown command"}' };
    if (!unsubscribe && !signal.aborted) {
      store.billed++;
      network.streams.add(stream);
      sendEvent(`subscribe,${channel},1`);
      unsubscribe = store.subscribe(channel, (message) => {
        if (network.push === "working") sendEvent(`message,${channel},${message}`);
      });
    }
    return { status: 200, text: "", body: { getReader: () => reader } };
  };
}
