import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../test/support/fixtures.ts';
import { median, Skipped, type Bench } from './row.ts';

export interface Timing {
  seconds: number;
  peakMegabytes?: number;
}

/** Times a whole process. Exit code 1 is a verdict only where `mayBeRed` says so. */
export function runProgram(program: string, args: string[], { env = {}, mayBeRed = false } = {}) {
  const start = performance.now();
  const run = spawnSync(program, args, { env: { ...process.env, ...env }, encoding: 'utf8', maxBuffer: 2 ** 30 });
  const seconds = (performance.now() - start) / 1000;
  if (run.error && 'code' in run.error && run.error.code === 'ENOENT') throw new Skipped(`${program} was not found`);
  if (run.status !== 0 && !(mayBeRed && run.status === 1)) {
    throw new Error(
      `${program} ${args.join(' ')} failed:\n${run.error ?? ''}${run.stdout?.slice(-2000)}${run.stderr?.slice(-2000)}`,
    );
  }
  return { seconds, stdout: run.stdout };
}

/** Runs the built command. A fast wrong answer counts for nothing, so `isRight` must accept its result. */
export function runFaultline<Result>({ folder }: Bench, args: string[], isRight: (result: Result) => boolean): Timing {
  const env = { FAULTLINE_HOME: join(folder, 'home'), FAULTLINE_PEAK_FILE: join(folder, 'peak') };
  const node = ['--require', join(import.meta.dirname, 'report-peak.cjs'), join(ROOT, 'out', 'main', 'cli.js')];
  const { seconds, stdout } = runProgram(process.execPath, [...node, ...args, '--json'], { env, mayBeRed: true });
  if (!isRight(JSON.parse(stdout).result)) {
    throw new Error(`faultline ${args.join(' ')} gave the wrong answer:\n${stdout.slice(0, 4000)}`);
  }
  return { seconds, peakMegabytes: (1024 * Number(readFileSync(env.FAULTLINE_PEAK_FILE, 'utf8'))) / 1e6 };
}

/** Takes turns, so that a busy spell falls on every side. Gives each side's median time and highest peak. */
export function inTurns(repeats: number, sides: (() => Timing)[]): Timing[] {
  const rounds = Array.from({ length: repeats }, () => sides.map((run) => run()));
  return sides.map((_, side) => {
    const runs = rounds.map((round) => round[side]);
    const peakMegabytes = Math.max(...runs.map((run) => run.peakMegabytes ?? 0)) || undefined;
    return { seconds: median(runs.map((run) => run.seconds)), peakMegabytes };
  });
}
