// Has electron-builder pack the app around an empty stand-in for Electron, and runs what it packed on plain Node.
import { execFile } from 'node:child_process';
import { existsSync, globSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { ROOT, temporaryFolder } from '../support/fixtures.ts';
import { startWorkbenchProcess } from '../support/workbench-process.ts';

const BUILDER = /electron-builder@\S+/.exec(manifest.scripts.dist)![0];

function run(program: string, ...args: string[]) {
  const env = { ...process.env, FAULTLINE_HOME: temporaryFolder(), NO_UPDATE_NOTIFIER: '1' };
  return promisify(execFile)(program, args, { cwd: ROOT, env });
}

test.runIf(process.platform === 'linux')(
  'the packed app holds all that main resolves, and its addons load',
  async () => {
    const [standIn, output] = [temporaryFolder(), temporaryFolder()];
    mkdirSync(join(standIn, 'resources'));
    writeFileSync(join(standIn, 'electron'), '');
    await run('npm', 'run', 'dist', '--', '--dir', `-c.electronDist=${standIn}`, `-c.directories.output=${output}`);

    // Node cannot read the archive, so a folder of the same name takes its place.
    const app = join(output, globSync('*/resources/app.asar', { cwd: output })[0]);
    await run('npx', '--yes', '--package', BUILDER, 'asar', 'extract', app, `${app}.folder`);
    renameSync(app, `${app}.original`);
    renameSync(`${app}.folder`, app);

    const packed = [manifest.main, 'out/main/job-worker.js', 'out/preload/bridge.cjs', 'out/renderer/index.html'];
    expect(packed.filter((path) => !existsSync(join(app, path)))).toEqual([]);
    expect(globSync(['node_modules/{node,webgpu,electron}', 'src', 'test'], { cwd: app })).toEqual([]);
    const outsideArchive = [
      'resources/icon.png',
      'resources/*.py',
      'resources/reference/serve.py',
      '**/better-sqlite3/**/*.node',
      '**/@lydell/**/*.node',
    ];
    expect(outsideArchive.filter((pattern) => globSync(pattern, { cwd: `${app}.unpacked` }).length === 0)).toEqual([]);

    const { address, output: printed } = startWorkbenchProcess([process.execPath, join(app, 'out', 'main', 'cli.js')]);
    expect(await (await fetch(await address())).text()).toContain('<title>Faultline</title>');
    expect(printed()).toContain('rope-theta');
  },
);
