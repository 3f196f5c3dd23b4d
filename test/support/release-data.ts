import { cpSync } from 'node:fs';
import { fixture, temporaryFolder } from './fixtures.ts';

/**
 * What Faultline 0.1.0 wrote, through its own command line. Only the machine's paths and names were changed since.
 * Never write these again with a later version: they stand for what users have on their disks.
 */
export const RELEASE = {
  bundle: fixture('release-0.1.0', 'shop.faultline'),
  trace: fixture('release-0.1.0', 'owl.trace.safetensors'),
  intactCheck: 'ac8c7ba12810',
  damagedCheck: '2d29d21c91ca',
  diagnosis: '6d4949b04948',
  harnessRun: '99701b42a1de',
  bisect: '2cc17a254d04',
  investigation: 'c0068de0759c',
};

/** A copy of its data folder. */
export function releaseHome() {
  const home = temporaryFolder();
  cpSync(fixture('release-0.1.0', 'data'), home, { recursive: true });
  return home;
}
