import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ensureBuilt } from '../support/build.ts';
import { ROOT, temporaryFolder } from '../support/fixtures.ts';
import { startWorkbenchProcess } from '../support/workbench-process.ts';

beforeAll(() => ensureBuilt());

function start(args: string[], env: Record<string, string> = {}) {
  // With an empty PATH, no real browser is opened.
  return startWorkbenchProcess([process.execPath, join(ROOT, 'bin', 'faultline.js'), ...args], {
    PATH: temporaryFolder(),
    ...env,
  });
}

function fakeBinary(script: string) {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'electron'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return { DISPLAY: ':fake', ELECTRON_OVERRIDE_DIST_PATH: folder };
}

test('serve prints an address that works', async () => {
  const { address, output } = start(['serve', '--port', '0', '--no-open', '--json']);
  expect(await (await fetch(await address())).text()).toContain('<title>Faultline</title>');
  expect(JSON.parse(output())).toMatchObject({ ok: true, result: { url: await address() } });
});

test('serve refuses a port that is no number', async () => {
  const { exited, output } = start(['serve', '--port', 'eighty']);
  expect((await exited)[0]).toBe(2);
  expect(output()).toContain('a whole number from 0 to 65535');
});

describe.runIf(process.platform === 'linux')('plain faultline', () => {
  test("without a display, prints the demo's diagnosis and serves the workbench", async () => {
    const { address, output } = start([]);
    expect((await fetch(await address())).ok).toBe(true);
    expect(output()).toContain('There is no display');
    expect(output()).toContain('rope-theta');
  });

  test('starts Electron on the package, with the files that it was given', async () => {
    const { exited } = start(['open', 'my model'], fakeBinary('test -f "$1/package.json" && test "$2" = "my model"'));
    expect((await exited)[0]).toBe(0);
  });

  test('shows why Electron failed at launch, and serves the workbench', async () => {
    const { address, output } = start([], fakeBinary('echo "The SUID sandbox helper is not set up" >&2; exit 133'));
    expect((await fetch(await address())).ok).toBe(true);
    expect(output()).toMatch(
      /failed at launch \(exit code 133\)\.\nThe SUID sandbox.*\n.*\n.*chmod 4755 \S+chrome-sandbox/,
    );
  });

  test('ends an Electron that cannot load the app, and serves the workbench', async () => {
    const hang = 'echo "App threw an error during load" >&2; echo "Error: No module." >&2; exec /bin/sleep 600';
    const { address, output } = start([], fakeBinary(hang));
    expect((await fetch(await address())).ok).toBe(true);
    expect(output()).toMatch(/failed at launch.*Error: No module\./s);
  });

  test('says that the binary cannot be had, and serves the workbench', async () => {
    const mirror = createServer((_request, response) => response.writeHead(404).end());
    await once(mirror.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void mirror.close());
    const { address, output } = start([], {
      DISPLAY: ':fake',
      ELECTRON_OVERRIDE_DIST_PATH: temporaryFolder(),
      ELECTRON_MIRROR: `http://127.0.0.1:${(mirror.address() as AddressInfo).port}/`,
      electron_config_cache: temporaryFolder(),
    });
    expect((await fetch(await address())).ok).toBe(true);
    expect(output()).toContain("Electron's binary could not be downloaded");
  });
});
