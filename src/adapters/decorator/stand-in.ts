export type AnyMethod = (this: unknown, ...args: unknown[]) => unknown;

/** What `reflect-metadata` adds to `Reflect`, where an application has loaded it. */
interface MetadataApi {
  getMetadataKeys?(target: object): unknown[];
  getMetadata(key: unknown, target: object): unknown;
  defineMetadata(key: unknown, value: unknown, target: object): void;
}

/**
 * Gives a wrapper all that earlier decorators have put on the method. NestJS keeps routes, guards and
 * schedules there, so a bare wrapper would drop them without an error.
 */
export function standIn(method: AnyMethod, wrapper: AnyMethod): AnyMethod {
  const metadata = Reflect as unknown as MetadataApi;
  for (const key of metadata.getMetadataKeys?.(method) ?? []) {
    metadata.defineMetadata(key, metadata.getMetadata(key, method), wrapper);
  }
  Object.defineProperties(wrapper, { name: { value: method.name }, length: { value: method.length } });
  return Object.assign(wrapper, method);
}
