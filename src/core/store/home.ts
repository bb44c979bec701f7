// Where a call's keys live. A script runs on one node of a cluster, so all its keys must be in one slot.
import type { Segments } from "../base/key-types.js";
import { showKey } from "../base/keys.js";

export interface Home {
  /** Starts the call's own Redis keys. */
  prefix: string;
  /** Locks are spread over a cluster by key, so this is one home of many. */
  isSpread: boolean;
  /** For keys that the user has named. Throws a `TypeError` for one that lies in another slot. */
  checkKeys(keys: readonly string[]): void;
}

/** Redis Cluster places a key by the text between its first `{` and the next `}`, unless that is empty. */
export const hashTagOf = (key: string): string | undefined => /^[^{]*\{([^}]+)\}/.exec(key)?.[1];

/** A closing brace would end the tag early. */
const tagOfPath = ([first = ""]: Segments): string => hashTagOf(first) ?? first.replaceAll("}", "%7D");

const showTag = (tag: string): string => JSON.stringify(`{${tag}}`);

function inSlotOf(tag: string, prefix: string, isSpread: boolean): Home {
  return {
    prefix,
    isSpread,
    checkKeys(keys) {
      const stray = keys.find((key) => (hashTagOf(key) ?? key) !== tag);
      if (stray === undefined) return;
      const whose = isSpread ? "lock's" : "prefix's";
      throw new TypeError(
        `On Redis Cluster the key ${JSON.stringify(stray)} needs the ${whose} hash tag, ${showTag(tag)}`,
      );
    },
  };
}

export interface Layout {
  isSpread: boolean;
  /** Throws a `TypeError` where the paths lie in different slots. */
  homeOf(paths: readonly Segments[]): Home;
}

export function layoutOf(prefix: string, { isCluster }: { isCluster?: boolean | undefined }): Layout {
  const ownTag = hashTagOf(prefix);
  if (!isCluster || ownTag !== undefined) {
    const home =
      ownTag !== undefined && isCluster
        ? inSlotOf(ownTag, prefix, false)
        : { prefix, isSpread: false, checkKeys() {} };
    return { isSpread: false, homeOf: () => home };
  }
  if (prefix.includes("{"))
    throw new TypeError('On Redis Cluster a "{" in the prefix must start a hash tag, such as "{shop}"');
  return {
    isSpread: true,
    homeOf([first = [], ...others]) {
      const tag = tagOfPath(first);
      const stray = others.find((path) => tagOfPath(path) !== tag);
      if (stray) {
        const both = `${showKey(first)} and ${showKey(stray)}`;
        throw new TypeError(
          `On Redis Cluster ${both} lie in different slots. Put one hash tag in both, such as ${showTag(tag)}`,
        );
      }
      return inSlotOf(tag, `${prefix}:{${tag}}`, true);
    },
  };
}
