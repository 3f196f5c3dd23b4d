import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { valueAt } from '../../core/config/json.ts';
import { FaultlineError } from '../../core/errors.ts';
import { baselineSchema, type Baseline } from '../../core/harness/checks/baseline.ts';
import { readJsonFile, writeJsonFile } from '../config/json-file.ts';
import { dataFolder } from '../files/paths.ts';

const baselineFolder = (): string => join(dataFolder(), 'baselines');

/** A name is kept in the data folder. Anything that ends in .json is a path, so that a project can keep its own. */
export function baselinePath(name: string): string {
  if (/\.json$/i.test(name)) return resolve(name);
  if (/^\w[\w.-]*$/.test(name)) return join(baselineFolder(), `${name}.json`);
  const message = `"${name}" cannot name a baseline. Use letters, digits, "-", "_" and ".", or a path that ends in .json.`;
  throw new FaultlineError('invalid-config', message);
}

/** A baseline's file has the shape of a report, so a report or the output of `bench --json` serves too. */
export async function readBaseline(name: string): Promise<Baseline> {
  const path = baselinePath(name);
  if (!existsSync(path)) {
    const saved = (await readdir(baselineFolder()).catch(() => [])).map((file) => file.replace(/\.json$/, ''));
    const known = saved.length > 0 ? ` The saved ones are: ${saved.join(', ')}.` : '';
    throw new FaultlineError('no-baseline', `There is no baseline "${name}". Save one with --save-baseline.${known}`);
  }
  const baseline = baselineSchema.safeParse(valueAt(await readJsonFile(path), ['result']));
  if (baseline.success) return baseline.data;
  throw new FaultlineError('no-baseline', `${path} is neither a baseline nor the report of a benchmark.`, { path });
}

export function writeBaseline(path: string, baseline: Baseline): Promise<void> {
  return writeJsonFile(path, { schemaVersion: 1, result: baseline });
}
