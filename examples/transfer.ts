// The lock stays held from the first function's start to the second's end. Choose a `ttl` that covers the
// delivery of the message: if nobody has adopted the lease by then, the lock is free again.
import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import { isLockError, type Locks } from "lockstile";

declare const locks: Locks;
declare function ship(orderId: string, signal: AbortSignal): Promise<void>;

const lambda = new LambdaClient();

export const reserve = ({ orderId }: { orderId: string }) =>
  locks.run(orderId, { ttl: "2m" }, async (lease) => {
    const transfer = await lease.transfer();
    const Payload = JSON.stringify({ orderId, transfer });
    try {
      await lambda.send(new InvokeCommand({ FunctionName: "fulfil", InvocationType: "Event", Payload }));
    } catch (error) {
      // Take the lease back and release it, so that a retry need not wait for the ttl.
      await locks.adopt(transfer).then((own) => own.release(), console.warn);
      throw error;
    }
  });

export async function fulfil({ orderId, transfer }: { orderId: string; transfer: string }) {
  const read = [`shipped:${orderId}`];
  await using lease = await locks.adopt(transfer, { read }).catch((error) => {
    if (!isLockError(error, "LOCK_LOST")) throw error;
    // A transfer works once. A repeated or late message queues for the lock like any other caller.
    return locks.acquire(orderId, { read });
  });
  if (lease.values[0] !== null) return;
  await ship(orderId, lease.signal);
  await lease.commit([["SET", `shipped:${orderId}`, 1]], { release: true });
}
