import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

type Peer = "client" | "replica" | "sentinel";

interface Passage {
  peer: Peer;
  isSilent: boolean;
  close(): void;
}

/** A loopback address in front of a Redis, which can move, lag and fail as a network does. */
export interface Hop {
  readonly port: number;
  readonly url: string;
  /** Where new connections go. The open ones stay where they are. */
  target: number;
  /** Milliseconds for which data is on its way to a replica. It is lost if the server dies meanwhile. */
  lag: number;
  /** Replicas and Sentinels hear nothing more from the server, and are told nothing. Clients still reach it. */
  isCutOff: boolean;
  /** Resets the open connections, or those of some kinds of peer. */
  drop(...peers: Peer[]): void;
  /** The clients' open connections carry nothing more, without a reset. */
  silence(): void;
  close(): void;
}

function peerOf(chunk: Buffer): Peer | undefined {
  const start = chunk.toString("latin1", 0, 200);
  if (/\r\n(REPLCONF|PSYNC)\r\n/.test(start)) return "replica";
  return /\r\nsentinel-\w+-(cmd|pubsub)\r\n/.test(start) ? "sentinel" : undefined;
}

export async function startHop(target: number): Promise<Hop> {
  const passages = new Set<Passage>();

  function pass(near: Socket): void {
    const far = connect({ host: "127.0.0.1", port: hop.target, noDelay: true });
    const passage: Passage = {
      peer: "client",
      isSilent: false,
      close() {
        passages.delete(passage);
        near.destroy();
        far.destroy();
      },
    };
    passages.add(passage);
    const isOpen = (): boolean => !passage.isSilent && !(hop.isCutOff && passage.peer !== "client");
    const onItsWay: Buffer[] = [];
    // The oldest goes first, so that a change of the lag reorders nothing.
    const deliver = (): unknown => {
      const chunk = onItsWay.shift() as Buffer;
      return isOpen() && near.write(chunk);
    };
    near.on("data", (chunk) => {
      if (passage.peer === "client") passage.peer = peerOf(chunk) ?? "client";
      if (isOpen()) far.write(chunk);
    });
    far.on("data", (chunk) => {
      onItsWay.push(chunk);
      if (passage.peer === "replica" && hop.lag) setTimeout(deliver, hop.lag).unref();
      else deliver();
    });
    for (const socket of [near, far])
      socket.on("error", () => {}).on("close", () => isOpen() && passage.close());
  }

  const server = createServer({ noDelay: true }, pass).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  const hop: Hop = {
    port,
    url: `redis://127.0.0.1:${port}`,
    target,
    lag: 0,
    isCutOff: false,
    drop(...peers) {
      for (const { peer, close } of passages) if (!peers.length || peers.includes(peer)) close();
    },
    silence() {
      for (const passage of passages) passage.isSilent ||= passage.peer === "client";
    },
    close() {
      server.close();
      hop.drop();
    },
  };
  return hop;
}
