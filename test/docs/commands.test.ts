import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CAUSE_IDS } from '../../src/core/diagnosis/cause-ids.ts';
import {
  blocksOf,
  commandsOf,
  expectCommandsToRun,
  isForInterop,
  outputsOf,
  PAGES,
  readPage,
} from '../support/doc-commands.ts';
import { ROOT } from '../support/fixtures.ts';
import { readsAlike } from '../support/shown-output.ts';

// The rest are run by interop/doc-examples.test.ts.
const quickCommandsOf = (page: string) => commandsOf(page).filter((command) => !isForInterop(command));

test.skipIf(process.platform === 'win32').each(PAGES.filter((page) => quickCommandsOf(page).length > 0))(
  'the commands of %s run, and print what it shows',
  { timeout: 600_000 },
  (page) => expectCommandsToRun(page, quickCommandsOf(page)),
);

test.each(PAGES)('each block of plain text in %s is the output of a command', (page) => {
  expect(blocksOf(page, 'text')).toEqual([...outputsOf(page).values()]);
});

test.for([
  ['layer 10: rope-theta,\n  error 53%, tolerance 0.', true],
  ['layer 11: rope-theta, error 54%, tolerance 3.6e-6.', false],
  ['layer 10: rope-scaling, error 54%, tolerance 3.6e-6.', false],
  ['layer 10: rope-theta, error 5.4%, tolerance 3.6e-6.', false],
  ['layer 10: rope-theta, error 54%.', false],
] as const)('only measured figures may differ from a shown output, and only a little: %j', ([printed, isAlike]) => {
  expect(readsAlike('layer 10: rope-theta, error 54%, tolerance 3.6e-6.', printed)).toBe(isAlike);
});

test('every cause is listed', () => {
  const page = readPage('docs/causes.md');
  expect(CAUSE_IDS.filter((id) => !page.includes(`\`${id}\``))).toEqual([]);
});

const anchorsOf = (page: string) =>
  Array.from(readPage(page).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.each([...PAGES, 'CHANGELOG.md'])('the links of %s lead somewhere', (page) => {
  const links = Array.from(readPage(page).matchAll(/\]\((?!https?:)([^)]+)\)/g), ([, link]) => link);
  const broken = links.filter((link) => {
    const [file, anchor] = link.split('#');
    const target = file ? join(page, '..', file) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});
