export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

/** The nearest-rank percentile, for a share from 0 to 1. */
export function percentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(share * values.length) - 1)] ?? Number.NaN;
}

export const median = (values: readonly number[]): number => percentile(values, 0.5);
