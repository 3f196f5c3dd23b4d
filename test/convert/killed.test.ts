import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { seededRandom } from '../../src/core/compute/random.ts';
import { cleanConversion } from '../../src/main/convert/output-files.ts';
import { CLI, temporaryFolder } from '../support/fixtures.ts';
import { replacement } from './replacement.ts';

test.each(['gguf', 'rdrr'])(
  'convert --to %s --overwrite, killed at 20 random moments, leaves the old model or the new one whole',
  async (to) => {
    const { request, withOldModel, heldModel, expectTidy } = await replacement(to);
    const env = { ...process.env, FAULTLINE_HOME: temporaryFolder() };

    /** Kills it this long after its journal appears, and says for how long the journal was there. */
    async function convertFor(milliseconds: number) {
      const folder = withOldModel();
      const { out } = request(folder);
      const journal = to === 'gguf' ? `${out}.conversion-journal.json` : join(out, 'conversion-journal.json');
      const args = [CLI, 'convert', '--config', JSON.stringify(request(folder))];
      const child = spawn(process.execPath, args, { env, stdio: 'ignore' });
      const exit = once(child, 'exit');
      while (!existsSync(journal) && child.exitCode === null) await sleep(1);
      const start = performance.now();
      while (existsSync(journal) && child.exitCode === null && performance.now() - start < milliseconds) await sleep(1);
      const lasted = performance.now() - start;
      child.kill('SIGKILL');
      await exit;
      return { folder, out, lasted, wasCut: existsSync(journal) };
    }

    const whole = await convertFor(Infinity);
    expect(await heldModel(whole.folder)).toBe('new');
    const random = seededRandom(3);
    for (let kills = 0, { lasted } = whole; kills < 20;) {
      const attempt = await convertFor(random() * lasted);
      const model = await heldModel(attempt.folder);
      if (attempt.wasCut) await cleanConversion(attempt.out);
      await expectTidy(attempt.folder, model);
      if (attempt.wasCut) kills++;
      else lasted = attempt.lasted;
    }
  },
  600_000,
);
