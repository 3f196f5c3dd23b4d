import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ensureBuilt } from '../support/build.ts';
import { ROOT, temporaryFolder } from '../support/fixtures.ts';

const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? [`docs/${name}`] : [])),
];
const read = (page: string) => readFileSync(join(ROOT, page), 'utf8');
const blocksOf = (page: string, language: string) =>
  Array.from(read(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms')), ([, code]) => code);

/** A page's `sh` blocks are run in order in one folder. A command that is meant to be red ends in `# exit 1`. */
const commandsOf = (page: string) =>
  blocksOf(page, 'sh')
    .filter((block) => /^faultline /m.test(block))
    .flatMap((block) => block.replaceAll('\\\n', '').trim().split('\n'));

function run(command: string, cwd: string) {
  const script = `faultline() { "$NODE" "$CLI" "$@"; }\n${command}`;
  const env = {
    ...process.env,
    NODE: process.execPath,
    CLI: join(ROOT, 'out', 'main', 'cli.js'),
    FAULTLINE_HOME: join(cwd, 'home'),
  };
  return spawnSync('sh', ['-c', script], { cwd, env, encoding: 'utf8' });
}

test.skipIf(process.platform === 'win32').each(PAGES.filter((page) => commandsOf(page).length > 0))(
  'the commands of %s run',
  { timeout: 600_000 },
  (page) => {
    ensureBuilt();
    const folder = temporaryFolder();
    for (const command of commandsOf(page)) {
      const { status, stdout, stderr } = run(command, folder);
      const allowed = /# exit (.*)/.exec(command)?.[1].split(' or ').map(Number) ?? [0];
      expect(allowed, `${command}\n${stdout}${stderr}`).toContain(status);
    }
  },
);

/** A `text` block is a template that names the reader's own files, so only its command and flags can be checked. */
test.skipIf(process.platform === 'win32')('the commands and flags of every template exist', () => {
  ensureBuilt();
  const lines = PAGES.flatMap((page) => blocksOf(page, 'text')).flatMap((block) => block.split('\n'));
  const templates = lines.filter((line) => line.startsWith('faultline ')).map((line) => line.split(/ -- | #/)[0]);
  const commandOf = (line: string) => /^faultline (investigate \w+|\w+)/.exec(line)![0];
  expect(templates.length).toBeGreaterThan(0);
  for (const [command, uses] of Map.groupBy(templates, commandOf)) {
    const { stdout: help } = run(`${command} --help`, temporaryFolder());
    expect(help).toContain(`Usage: ${command}`);
    const flags = command === 'faultline library' ? [] : (uses.join(' ').match(/(?<![\w-])--[\w-]+/g) ?? []);
    expect(
      flags.filter((flag) => !help.includes(flag)),
      command,
    ).toEqual([]);
  }
});

test.each(PAGES)('the links of %s lead somewhere', (page) => {
  const targets = Array.from(read(page).matchAll(/\]\((?!https?:)([^)#]+)/g), ([, target]) => join(page, '..', target));
  const files = new Set([
    'LICENSE',
    ...PAGES.map((one) => join(one)),
    ...readdirSync(join(ROOT, 'docs', 'images')).map((name) => join('docs', 'images', name)),
  ]);
  expect(targets.filter((target) => !files.has(target))).toEqual([]);
});
