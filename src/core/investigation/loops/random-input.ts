import { seededRandom } from '../../compute/random.ts';
import type { LoopOf } from './loop.ts';

type Random = () => number;

const EDGE_INTEGERS = [0, 1, -1, 2, 255, 256, 65_535, 65_536, 2 ** 31 - 1, -(2 ** 31), 2 ** 32, 2 ** 53 - 1];
const EDGE_TEXT = [
  '',
  ' ',
  '\t',
  '\r\n',
  '\n',
  '"',
  "'",
  '\\',
  '%',
  '<',
  '&',
  ',',
  '0',
  '-1',
  'é',
  'ß',
  '日本',
  '🦉',
  '\ufeff',
];

function below(random: Random, limit: number): number {
  return Math.floor(random() * limit);
}

function oneOf<T>(random: Random, choices: readonly T[]): T {
  return choices[below(random, choices.length)];
}

function several<T>(random: Random, most: number, make: () => T): T[] {
  return Array.from({ length: below(random, most + 1) }, make);
}

function integer(random: Random): number {
  return random() < 0.3 ? oneOf(random, EDGE_INTEGERS) : below(random, 2001) - 1000;
}

function word(random: Random): string {
  if (random() < 0.3) return oneOf(random, EDGE_TEXT);
  return String.fromCharCode(...several(random, 8, () => 97 + below(random, 26)));
}

function json(random: Random, depth: number): unknown {
  const scalars = [() => null, () => random() < 0.5, () => integer(random), () => random() * 10, () => word(random)];
  const containers = [
    () => several(random, 4, () => json(random, depth - 1)),
    () => Object.fromEntries(several(random, 4, () => [word(random), json(random, depth - 1)])),
  ];
  return oneOf<() => unknown>(random, depth > 0 && random() < 0.7 ? containers : scalars)();
}

function mutate(random: Random, sample: string): string {
  let text = sample;
  for (let edits = 1 + below(random, 3); edits > 0; edits--) {
    const start = below(random, text.length + 1);
    const end = start + below(random, 8);
    const inserted = oneOf(random, ['', word(random), String(integer(random)), text.slice(start, end).repeat(2)]);
    text = text.slice(0, start) + inserted + text.slice(end);
  }
  return text.toWellFormed();
}

/** The same seed always gives the same input. */
export function randomInput(generator: LoopOf<'fuzz'>['generator'], seed: number, sample: string): string {
  const random = seededRandom(seed);
  switch (generator) {
    case 'text':
      return several(random, 12, () => several(random, 8, () => word(random)).join(' ')).join('\n');
    case 'integers':
      return several(random, 30, () => `${integer(random)}\n`).join('');
    case 'json':
      return JSON.stringify(json(random, 3));
    case 'mutate':
      return mutate(random, sample);
  }
}
