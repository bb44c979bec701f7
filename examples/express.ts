// Send the response after `run` has returned. `run` can still reject once the work is over, if the lease was
// lost, and a 200 that was sent cannot be taken back. On Lambda, an early response can also freeze the
// function before it has released the lock.
import express, { type ErrorRequestHandler } from "express";
import { isLockError, type Locks } from "lockstile";

declare const locks: Locks;
declare function invoice(account: string, signal: AbortSignal): Promise<{ number: number }>;

export const app = express();

// Express 5 passes a rejection to the error handler.
app.post("/accounts/:id/invoices", async (request, response) => {
  const { id } = request.params;
  const result = await locks.run(`account:${id}`, (lease) => invoice(id, lease.signal));
  response.status(201).json(result);
});

const answerLockError: ErrorRequestHandler = (error, _request, response, next) => {
  if (!isLockError(error)) return next(error);
  console.error(error);
  response.status(error.statusCode).set(error.headers).json({ code: error.code });
};
app.use(answerLockError);
