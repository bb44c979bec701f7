import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** A TCP hop in front of a Redis for the current test, which can fail as a network does. */
export async function startRelay(redisUrl) {
  const { hostname, port } = new URL(redisUrl);
  const links = new Set();
  let arrivals = "pass";
  let trap;

  const server = createServer({ noDelay: true }, (client) => {
    client.on("error", () => {});
    if (arrivals === "drop") return client.destroy();
    const upstream = connect({ host: hostname, port: Number(port), noDelay: true }).on("error", () => {});
    const link = { client, isSilent: arrivals === "ignore", isSubscriber: false };
    links.add(link);
    client.on("data", (chunk) => {
      link.isSubscriber ||= /\r\nsubscribe\r\n/i.test(chunk);
      if (trap?.pattern.test(chunk)) {
        const { delivers, sprung } = trap;
        trap = undefined;
        link.isSilent = true;
        if (!delivers) return sprung(() => once(upstream.end(chunk), "close"));
        upstream.once("data", sprung).write(chunk);
      }
      if (!link.isSilent) upstream.write(chunk);
    });
    upstream.on("data", (chunk) => link.isSilent || client.write(chunk));
    upstream.on("close", () => client.destroy());
    client.on("close", () => {
      links.delete(link);
      upstream.destroy();
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  const relay = {
    url: `redis://127.0.0.1:${server.address().port}`,
    /** How many connections are open. */
    count: () => links.size,
    /** Drops the open connections, or those that match. The client may connect again. */
    cut(matches = (_link) => true) {
      for (const { client } of [...links].filter(matches)) client.destroy();
    },
    /** What happens to new connections: "pass", "drop" or "ignore". */
    treatArrivals(how) {
      arrivals = how;
    },
    goDown() {
      relay.treatArrivals("drop");
      relay.cut();
    },
    comeBack: () => relay.treatArrivals("pass"),
    /**
     * Resolves once a matching request has come. Its connection is silent from then on. Where the request is not
     * delivered, it resolves to the function that delivers it late.
     */
    swallow: (pattern, { delivers }) =>
      new Promise((sprung) => {
        trap = { pattern, delivers, sprung };
      }),
  };
  onTestFinished(() => {
    server.close();
    relay.cut();
  });
  return relay;
}
