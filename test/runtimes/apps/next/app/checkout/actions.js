"use server";

import { isLockError } from "lockstile";
import { redirect } from "next/navigation";
import { countUp, locks, note } from "../../../store.js";

export async function count() {
  await locks.run("k", countUp);
}

export async function order() {
  try {
    await locks.run("k", { wait: 0, minHold: "1m" }, async (lease) => {
      await lease.commit([["INCR", "orders"]], { release: true });
      // This throws, after the work is done.
      redirect("/thanks");
    });
  } catch (error) {
    if (isLockError(error, "LOCK_BUSY")) redirect("/already-ordered");
    throw error;
  }
}

export async function pay() {
  await locks.once("payment", async () => {
    await note("paid");
    redirect("/receipt");
  });
}
