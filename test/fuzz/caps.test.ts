import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { DISK_MEGABYTES, spawnCapped } from './caps.ts';

// Neither attempt would use real memory or disk if its cap were missing: the pages are untouched, and the file is a hole.
test.runIf(process.platform === 'linux')("the fuzzer's child is refused memory and disk past its caps", async () => {
  const script = `
    const fs = require('node:fs');
    const file = require('node:os').tmpdir() + '/large';
    const refusal = (work) => { try { work(); } catch (error) { return error.code ?? error.name; } };
    fs.writeFileSync(file, '');
    const memory = refusal(() => new ArrayBuffer(2 ** 31));
    const disk = refusal(() => fs.truncateSync(file, ${DISK_MEGABYTES} * 2 ** 20 + 1));
    console.log(JSON.stringify({ memory, disk, file }));`;
  const child = spawnCapped(['-e', script], { megabytes: 200, milliseconds: 100_000 });
  const [printed] = await Promise.all([text(child.stdout), once(child, 'close')]);
  const { file, ...refusals } = JSON.parse(printed);
  expect(refusals).toEqual({ memory: 'RangeError', disk: 'EFBIG' });
  expect(existsSync(file)).toBe(false);
});

test('the fuzzer runs within them', () => {
  const args = [join(import.meta.dirname, 'main.ts'), 'bundles', '--minutes', '0'];
  const { status, stdout } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  expect([status, stdout]).toEqual([0, expect.stringMatching(/\| bundles \| 0 \| [\d.]+ \| 1 \|/)]);
});
