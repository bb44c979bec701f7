// `limit` caps the calls in flight across all instances. With `minHold` each call keeps its place for a
// second, even if it fails, which caps the rate at five a second.
import type { Locks } from "lockstile";

declare const locks: Locks;

export const callPartner = (url: string) =>
  locks.run("partner-api", { limit: 5, minHold: "1s", wait: "10s" }, async ({ signal }) => {
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(`The partner answered ${response.status}`);
    return response.json();
  });
