// How findings spell numbers.

/** "1 row", "1,024 rows". */
export function count(amount: number, noun: string): string {
  // Loading the locale's data takes 20 ms, which a small number can do without.
  return `${amount < 1000 ? amount : amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`;
}

/** A share as a percentage with two significant digits: "7.1%", "0.021%", "1.2e-5%". */
export function percent(share: number): string {
  const value = Number((100 * share).toPrecision(share >= 1 ? 3 : 2));
  return `${value !== 0 && value < 1e-3 ? value.toExponential() : value}%`;
}
