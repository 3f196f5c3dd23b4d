import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CAN_WIDEN } from '../../src/main/compute/wide-vectors.ts';
import { digests } from './digests.ts';

test.runIf(process.arch === 'x64')('the pinned Node widens vectors, and every kernel gives the same bits', async () => {
  // After a change of Node, run this with the new release in TESTED_V8.
  expect(CAN_WIDEN).toBe(true);
  // Only the optimizing compiler widens, and without the flag it would come to most kernels too late.
  const printed = execFileSync(process.execPath, ['--no-liftoff', join(import.meta.dirname, 'digests.ts')]);
  expect(JSON.parse(printed.toString())).toEqual(await digests());
});
