// Handlers that return before their work is done, which withLock cannot protect.
import { withLock } from "lockstile/lambda";
import { locks, note } from "../store.js";

const wrap = (handler) => async (event, context) => withLock({ locks, key: "k" }, handler)(event, context);

export const callback = wrap((_event, _context, done) => void note("working").then(() => done()));

export const streaming = wrap(
  awslambda.streamifyResponse(async (_event, stream) => {
    await note("working");
    stream.end();
  }),
);
