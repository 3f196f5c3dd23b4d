import { expect, test } from 'vitest';
import { tryInput } from './inputs.ts';
import { BUILT_IN_SEED_FOLDERS } from './seeds.ts';
import { TARGETS } from './targets.ts';

// The first inputs of `npm run fuzz`. To see one fail alone: npm run fuzz -- PARSER --from NUMBER --minutes 0
test.each(Object.keys(TARGETS))('%s: each mutated input gives a result or a clear error', async (name) => {
  const seeds = await TARGETS[name].seeds(BUILT_IN_SEED_FOLDERS);
  const outcomes = new Set<string>();
  for (let number = 1; number <= 150; number++) {
    const outcome = await tryInput(TARGETS[name], seeds, number).catch((cause) => {
      throw new Error(`Input ${number} of ${name} failed.`, { cause });
    });
    outcomes.add(outcome);
  }
  expect([...outcomes].sort()).toEqual(['refused', 'result']);
});
