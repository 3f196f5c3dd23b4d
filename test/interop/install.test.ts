// Installs Faultline as its users do, on Node 20, outside the checkout. It needs npm's registry.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { launchChromium } from '../../src/main/hosts/chromium.ts';
import { expectPage } from '../support/browser.ts';
import { ROOT, temporaryFolder } from '../support/fixtures.ts';
import { startWorkbenchProcess } from '../support/workbench-process.ts';

const INSTALL_TIMEOUT_MS = 1_200_000;

// A global install has another layout on Windows, where the desktop workflow builds and starts the app instead.
describe.skipIf(process.platform === 'win32')('on Node 20', () => {
  let tools: string;
  let PATH: string;

  function run(cwd: string, program: string, ...args: string[]) {
    // What `npm run` puts in the environment would steer the npm that is started here.
    const own = Object.entries(process.env).filter(
      ([name]) => !/^npm_(?!config_(registry|cache)$)|^NODE_ENV$/.test(name),
    );
    const env = { ...Object.fromEntries(own), PATH, FAULTLINE_HOME: join(tools, 'home') };
    return execFileSync(program, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
  }

  beforeAll(() => {
    tools = mkdtempSync(join(tmpdir(), 'faultline-node-'));
    const outside = process.env.PATH!.split(delimiter).filter((folder) => !folder.includes('node_modules'));
    PATH = [join(tools, 'node_modules', '.bin'), ...outside].join(delimiter);
    run(tools, 'npm', 'install', '--prefix', tools, 'node@20');
    expect(run(tools, 'node', '--version')).toMatch(/^v20\./);
  }, INSTALL_TIMEOUT_MS);
  afterAll(() => rmSync(tools, { recursive: true, force: true }));

  /** Without a display, `command` prints the demo's diagnosis and serves a workbench that can make one too. */
  async function expectToWork(command: string[]) {
    const { address, output } = startWorkbenchProcess(command, { PATH });
    const url = await address();
    // On Node 20, npm would silently leave Electron out if it were an optional dependency.
    expect(createRequire(realpathSync(command[0])).resolve('electron/package.json')).toContain('node_modules');
    expect(output()).toMatch(/q_post_rope.*rope-theta/s);
    const { context } = await launchChromium();
    try {
      const [page] = context.pages();
      await page.goto(url);
      await page.getByRole('button', { name: 'Try the demo' }).click();
      await expectPage(page.getByRole('region', { name: 'Verdict' })).toContainText('rope-theta');
    } finally {
      await context.close();
    }
  }

  test('a global install from npm pack works', async () => {
    const prefix = join(temporaryFolder(), 'with spaces é');
    mkdirSync(prefix);
    const [{ filename }] = JSON.parse(run(ROOT, 'npm', 'pack', '--json', '--pack-destination', prefix));
    run(prefix, 'npm', 'install', '--global', '--prefix', prefix, `./${filename}`);
    await expectToWork([join(prefix, 'bin', 'faultline')]);
  });

  test("an install from a git URL, of the checkout's last commit, works", async () => {
    const project = temporaryFolder();
    run(project, 'npm', 'install', '--prefix', project, `git+${pathToFileURL(ROOT)}`);
    await expectToWork([join(project, 'node_modules', '.bin', 'faultline')]);
  });
});
