// Many OAuth providers accept a refresh token only once. One caller refreshes it, and the others get that
// result. The key names the expired token, so the next expiry has a key of its own.
//
// The result, here the access token, stays in Redis as plain text for the minute of `keep`.
import type { Locks } from "lockstile";

type Tokens = { access: string; refresh: string; expiresAt: number };
declare const locks: Locks;
declare function load(account: string): Promise<Tokens>;
declare function save(account: string, tokens: Tokens): Promise<void>;
declare function refresh(refreshToken: string): Promise<Tokens>;

const isFresh = (tokens: Tokens) => tokens.expiresAt > Date.now() + 60_000;

export async function accessToken(account: string) {
  const seen = await load(account);
  if (isFresh(seen)) return seen.access;
  return locks.once(`refresh:${account}:${seen.expiresAt}`, { keep: "1m", wait: "20s" }, async () => {
    // An earlier caller may have saved new tokens and then crashed.
    const current = await load(account);
    if (isFresh(current)) return current.access;
    const renewed = await refresh(current.refresh);
    await save(account, renewed);
    return renewed.access;
  });
}
