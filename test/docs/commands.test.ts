import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { blocksOf, commandsOf, expectCommandsToRun, isForInterop, PAGES, readPage } from '../support/doc-commands.ts';
import { ROOT } from '../support/fixtures.ts';

// The rest are run by interop/doc-examples.test.ts.
test.skipIf(process.platform === 'win32').each(PAGES.filter((page) => commandsOf(page).length > 0))(
  'the commands of %s run',
  { timeout: 600_000 },
  (page) =>
    expectCommandsToRun(
      page,
      commandsOf(page).filter((command) => !isForInterop(command)),
    ),
);

test('no command escapes that test in a block of plain text', () => {
  expect(PAGES.flatMap((page) => blocksOf(page, 'text')).filter((block) => /^faultline /m.test(block))).toEqual([]);
});

test.each(PAGES)('the links of %s lead somewhere', (page) => {
  const targets = Array.from(readPage(page).matchAll(/\]\((?!https?:)([^)#]+)/g), ([, target]) =>
    join(page, '..', target),
  );
  const files = new Set([
    'LICENSE',
    'CHANGELOG.md',
    ...PAGES.map((one) => join(one)),
    ...readdirSync(join(ROOT, 'docs', 'images')).map((name) => join('docs', 'images', name)),
  ]);
  expect(targets.filter((target) => !files.has(target))).toEqual([]);
});
