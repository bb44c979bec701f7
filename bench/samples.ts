import { median, sum } from "../scripts/statistics.js";

/** In milliseconds, of calls made one after another. */
export async function medianTime(count: number, call: (index: number) => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  for (let index = 0; index < count; index++) {
    const start = performance.now();
    await call(index);
    times.push(performance.now() - start);
  }
  return median(times);
}

/** Evenly spaced quantiles of an exponential distribution with exactly this mean, shuffled by the seed. */
export function exponential(count: number, mean: number, seed: number): number[] {
  const quantiles = Array.from({ length: count }, (_, index) => -Math.log(1 - (index + 0.5) / count));
  const scale = (mean * count) / sum(quantiles);
  let state = seed + 1;
  const random = (): number => {
    state = (state * 48_271) % 2_147_483_647;
    return state;
  };
  return quantiles
    .map((value) => ({ value: value * scale, place: random() }))
    .sort((a, b) => a.place - b.place)
    .map(({ value }) => value);
}
