import { InvalidArgumentError } from 'commander';

// Each turns the text of a flag or argument into its value.

export function number(text: string): number {
  if (text.trim() === '' || !Number.isFinite(Number(text))) throw new InvalidArgumentError('It must be a number.');
  return Number(text);
}

export function wholeNumber(least: number, most = 999_999_999): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}

export const positive = wholeNumber(1);

export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
