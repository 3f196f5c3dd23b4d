import { spawnSync } from 'node:child_process';
import { createReadStream, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { execa } from 'execa';
import { folderUse } from '../../src/main/files/folder-use.ts';
import { CLI } from '../../test/support/fixtures.ts';
import { median, Skipped, type Bench, type Timing } from './row.ts';

/** Times a whole process. */
export function runProgram(program: string, args: string[], { env = {} } = {}) {
  const start = performance.now();
  const run = spawnSync(program, args, { env: { ...process.env, ...env }, encoding: 'utf8', maxBuffer: 2 ** 30 });
  const seconds = (performance.now() - start) / 1000;
  if (run.error && 'code' in run.error && run.error.code === 'ENOENT') throw new Skipped(`${program} was not found`);
  if (run.status !== 0) throw new Error(`${program} failed:\n${run.error ?? ''}${run.stderr?.slice(-2000)}`);
  return { seconds, stdout: run.stdout };
}

/** Starts the built command with a new data folder. Once it has ended, `use` gives what it took, and removes that folder. */
export function startFaultline(bench: Bench, args: string[]) {
  const folder = mkdtempSync(join(bench.folder, 'run-'));
  const env = { FAULTLINE_HOME: join(folder, 'home'), FAULTLINE_PEAK_FILE: join(folder, 'peak') };
  const node = ['--require', join(import.meta.dirname, 'report-peak.cjs'), CLI];
  const child = execa(process.execPath, [...node, ...args, '--json'], { env, reject: false, maxBuffer: 2 ** 29 });
  async function use() {
    const peakMegabytes = (1024 * Number(readFileSync(env.FAULTLINE_PEAK_FILE, 'utf8'))) / 1e6;
    const keptMegabytes = (await folderUse(env.FAULTLINE_HOME)).bytes / 1e6;
    rmSync(folder, { recursive: true });
    return { peakMegabytes, keptMegabytes };
  }
  return { child, use };
}

interface FaultlineRun<Result> extends Timing {
  result: Result;
  /** What it wrote to stderr, and how long after its start. */
  notices: { text: string; seconds: number }[];
}

/** A fast wrong answer counts for nothing, so `isRight` must accept its result. */
export async function runFaultline<Result>(
  bench: Bench,
  args: string[],
  isRight: (result: Result) => boolean,
): Promise<FaultlineRun<Result>> {
  const start = performance.now();
  const elapsed = () => (performance.now() - start) / 1000;
  const { child, use } = startFaultline(bench, args);
  const notices: FaultlineRun<Result>['notices'] = [];
  child.stderr.on('data', (chunk) => notices.push({ text: String(chunk), seconds: elapsed() }));
  const { stdout, stderr } = await child;
  const seconds = elapsed();
  const result = stdout ? JSON.parse(stdout).result : undefined;
  if (!result || !isRight(result)) {
    const answer = result?.summary ?? `${stdout.slice(-2000)}${stderr.slice(-2000)}`;
    throw new Error(`faultline ${args.slice(0, 4).join(' ')} gave the wrong answer:\n${answer}`);
  }
  return { seconds, result, notices, ...(await use()) };
}

/** Takes turns, so that a busy spell falls on every side. Gives each side's median time, and the most that it took. */
export async function inTurns(repeats: number, sides: (() => Timing | Promise<Timing>)[]): Promise<Timing[]> {
  const runsBySide = sides.map((): Timing[] => []);
  for (let round = 0; round < repeats; round++) {
    for (const [side, run] of sides.entries()) runsBySide[side].push(await run());
  }
  return runsBySide.map((runs) => {
    const most = (key: keyof Timing) => Math.max(...runs.map((run) => run[key] ?? 0)) || undefined;
    const seconds = median(runs.map((run) => run.seconds));
    return { seconds, peakMegabytes: most('peakMegabytes'), keptMegabytes: most('keptMegabytes') };
  });
}

/** Reads files, or a folder's, into the page cache, so that a single run does not time the disk. */
export async function warm(...paths: string[]) {
  for (const path of paths) {
    if (statSync(path).isDirectory()) await warm(...readdirSync(path).map((name) => join(path, name)));
    else await finished(createReadStream(path, { highWaterMark: 2 ** 22 }).resume());
  }
}
