import { withLock } from "lockstile/edge";
import { redirect } from "next/navigation";
import { after } from "next/server";
import { locks, note } from "../../../store.js";

export const POST = withLock(
  { locks, key: "k", once: { id: "k", caller: false }, waitUntil: after },
  async () => {
    await note("ordered");
    redirect("/thanks");
  },
);
