/** Throws a `TypeError` for a URL that ioredis would misread or crash on. It may hold a password, so it is never quoted. */
export function checkRedisUrl(text: string, name: string): void {
  if (!URL.canParse(text) || !/^rediss?:\/\/./.test(new URL(text).href)) {
    throw new TypeError(`${name} must look like redis://host:6379 or rediss://user:password@host:6379`);
  }
  const { username, password, pathname, searchParams } = new URL(text);
  try {
    decodeURIComponent(`${username}:${password}`);
  } catch {
    throw new TypeError(`${name} must have its user and password percent-encoded. Write % as %25`);
  }
  if (!/^(\d+\/?)?$/.test(pathname.slice(1)) || !/^\d+$/.test(searchParams.get("db") ?? "0")) {
    throw new TypeError(`${name} must name its database by number, as in redis://host:6379/0`);
  }
  if (searchParams.get("keyPrefix")) throw new TypeError(`${name} must not set a keyPrefix`);
}
