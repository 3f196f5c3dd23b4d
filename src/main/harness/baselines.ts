import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { valueAt } from '../../core/formats/json.ts';
import { baselineSchema, type Baseline } from '../../core/harness/checks/baseline.ts';
import { readJsonFile } from '../config/json-file.ts';
import { dataFolder } from '../files/paths.ts';
import { typedPath } from '../files/typed-path.ts';
import { requireWritable, writeUserFile } from '../files/user-file.ts';

const baselineFolder = (): string => join(dataFolder(), 'baselines');

/** A name is kept in the data folder. Anything that ends in .json is a path, so that a project can keep its own. */
function baselinePath(name: string): string {
  if (/\.json$/i.test(name)) return typedPath(name);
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
    throw new FaultlineError(
      'no-baseline',
      `There is no baseline "${name}". Save one first (--save-baseline).${known}`,
    );
  }
  const baseline = baselineSchema.safeParse(valueAt(await readJsonFile(path), ['result']));
  if (baseline.success) return baseline.data;
  throw new FaultlineError('no-baseline', `${path} is neither a baseline nor the report of a benchmark.`, { path });
}

/** The path to save to. An earlier baseline there is replaced, but no other file of the user's. */
export async function pathToSave(name: string): Promise<string> {
  const path = baselinePath(name);
  await requireWritable(path, { overwrite: true });
  if (dirname(path) === baselineFolder() || !existsSync(path)) return path;
  await readBaseline(path).catch(() => {
    throw new FaultlineError('output-exists', `${path} exists and is not a baseline. Choose another name.`, { path });
  });
  return path;
}

export async function writeBaseline(name: string, baseline: Baseline): Promise<void> {
  const text = `${JSON.stringify({ schemaVersion: 1, result: baseline }, null, 2)}\n`;
  await writeUserFile(await pathToSave(name), new TextEncoder().encode(text), { overwrite: true });
}
