import { hashTagOf } from "../core/store/home.js";

export const SLOTS = 16_384;

const encoder = new TextEncoder();

/** Redis Cluster's rule: the CRC-16/XMODEM of the key's hash tag, or else of all of it. */
export function slotOf(key: string): number {
  let sum = 0;
  for (const byte of encoder.encode(hashTagOf(key) ?? key)) {
    sum ^= byte << 8;
    for (let bit = 0; bit < 8; bit++) sum = ((sum << 1) ^ (sum & 0x8000 ? 0x1021 : 0)) & 0xffff;
  }
  return sum % SLOTS;
}
