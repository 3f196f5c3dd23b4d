import { createHash } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { unzipSync, zipSync, type Zippable } from 'fflate';
import { z } from 'zod';
import { FaultlineError } from '../../../core/errors.ts';
import { parseStrictJson } from '../../../core/formats/read-json.ts';
import { decodeText } from '../../../core/formats/text.ts';
import { RUN_STATUSES, type Run } from '../../../core/history/run.ts';
import { entrySchema, idSchema, type Entry } from '../../../core/investigation/entries.ts';
import { insightSchema, mergeInsights } from '../../../core/investigation/insight.ts';
import type { Investigation } from '../../../core/investigation/investigation.ts';
import { runBlocks } from '../../../core/investigation/report/blocks.ts';
import { buildReport } from '../../../core/investigation/report/build-report.ts';
import { toHtml } from '../../../core/document/html.ts';
import type { Records } from '../../../core/investigation/report/shared-records.ts';
import { advance, type Task } from '../../../core/task.ts';
import { openHistory, type History } from '../../history/history.ts';
import { getInsight, removeInsight, saveInsight } from '../insights.ts';
import { runsOf } from '../overview.ts';
import { addFacts, insertEntries, readEntries } from '../store.ts';
import { withHomeFilledIn, withHomeMarked } from './home-paths.ts';

// A bundle is a zip of the manifest and traces/HASH.safetensors. No name in it is ever used as a path.

const FORMAT = 'faultline-bundle/1';
const MANIFEST = 'bundle.json';
/** More than a zip adds for each file. */
const ZIP_ENTRY_BYTES = 1024;
const LIMITS = { bytes: 2 ** 31 - 1, manifestBytes: 64 * 1024 * 1024, entries: 10_000, runs: 10_000 } as const;

const strings = z.record(z.string(), z.string());
const runSchema = z.object({
  id: idSchema,
  kind: z.string(),
  title: z.string(),
  status: z.enum(RUN_STATUSES),
  verdict: z.string().nullable(),
  startedAt: z.iso.datetime(),
  finishedAt: z.iso.datetime().nullable(),
  request: z.unknown(),
  result: z.unknown(),
  error: z.object({ code: z.string(), message: z.string(), details: z.record(z.string(), z.unknown()) }).nullable(),
  environment: z.object({
    os: z.string(),
    arch: z.string(),
    cpu: z.string(),
    folder: z.string(),
    adapter: z.string().optional(),
    tools: strings,
    variables: strings,
  }),
  traces: z.array(
    z.object({
      role: z.string(),
      hash: z.string().regex(/^[\da-f]{64}$/),
      size: z.int().nonnegative(),
      present: z.boolean(),
    }),
  ),
});
const manifestSchema = z.object({
  format: z.literal(FORMAT),
  id: idSchema,
  entries: z.array(entrySchema).min(1).max(LIMITS.entries),
  runs: z.array(runSchema).max(LIMITS.runs),
  insight: insightSchema.nullable(),
});
type Manifest = z.infer<typeof manifestSchema>;

function traceName(hash: string): string {
  return `traces/${hash}.safetensors`;
}

/** The traces that come with it: bytes, by hash. */
function traceSizes({ runs }: Manifest): Map<string, number> {
  const present = runs.flatMap(({ traces }) => traces).filter((trace) => trace.present);
  return new Map(present.map(({ hash, size }) => [hash, size]));
}

export function bundleManifest({ investigation: { id, entries }, runs, insight }: Records): Manifest {
  return { format: FORMAT, ...withHomeMarked({ id, entries, runs, insight }) };
}

export async function writeBundle(history: History, records: Records, task: Task): Promise<Uint8Array> {
  const manifest = bundleManifest(records);
  const json = Buffer.from(JSON.stringify(manifest));
  const sizes = traceSizes(manifest);
  const total = [...sizes.values()].reduce((sum, size) => sum + size + ZIP_ENTRY_BYTES, json.length);
  if (total > LIMITS.bytes || json.length > LIMITS.manifestBytes || !manifestSchema.safeParse(manifest).success) {
    throw new FaultlineError(
      'too-large',
      'A bundle holds up to 2 GiB, with 64 MiB of records and 10,000 entries. Export a report instead.',
    );
  }
  const files: Zippable = { [MANIFEST]: json };
  for (const [index, hash] of [...sizes.keys()].entries()) {
    advance(task, { label: 'Packing traces', done: index, total: sizes.size });
    // Activations hardly compress.
    files[traceName(hash)] = [await readFile(history.traces.path(hash)), { level: 0 }];
  }
  return zipSync(files);
}

function badBundle(path: string, problem: string): FaultlineError {
  return new FaultlineError(
    'bad-bundle',
    `${path} cannot be imported: ${problem}. Nothing was changed. Export or copy it again.`,
    { path },
  );
}

/** Sizes are checked before anything is unpacked, and unpacking stops at the declared size. */
function unpack(path: string, zip: Uint8Array, wanted: Set<string>, mostBytes: number): Record<string, Uint8Array> {
  let bytes = 0;
  let files = 0;
  const filter = ({ name, originalSize, size }: { name: string; originalSize: number; size: number }): boolean => {
    if (++files > 4 * LIMITS.runs) throw badBundle(path, 'it holds too many files');
    if (!wanted.delete(name)) return false;
    bytes += Math.max(originalSize, size);
    if (bytes > mostBytes) {
      throw badBundle(path, `it unpacks to more than the limit of ${Math.round(mostBytes / 2 ** 20)} MiB`);
    }
    return true;
  };
  try {
    return unzipSync(zip, { filter });
  } catch (error) {
    throw error instanceof FaultlineError ? error : badBundle(path, 'it is not a whole zip file');
  }
}

function readManifest(path: string, zip: Uint8Array): Manifest {
  const bytes = unpack(path, zip, new Set([MANIFEST]), LIMITS.manifestBytes)[MANIFEST];
  if (!bytes) throw badBundle(path, `it has no ${MANIFEST}`);
  const json = withHomeFilledIn(parseStrictJson(decodeText(bytes), MANIFEST));
  const { format } = (json ?? {}) as { format?: unknown };
  if (typeof format === 'string' && format.startsWith('faultline-bundle/') && format !== FORMAT) {
    throw new FaultlineError(
      'bundle-too-new',
      `${path} was written by a newer Faultline (${format.slice(0, 40)}). Update Faultline to import it.`,
      { path },
    );
  }
  const parsed = manifestSchema.safeParse(json);
  if (parsed.success) return parsed.data;
  const [{ path: keys, message }] = parsed.error.issues;
  throw badBundle(path, `${[MANIFEST, ...keys].join(' ')} is wrong (${message})`);
}

/** All of it or nothing, and it runs nothing. Importing again adds only what is new. Returns the investigation's ID. */
export async function importBundle(path: string, task: Task): Promise<string> {
  const found = await stat(path).catch(() => null);
  if (!found?.isFile()) throw new FaultlineError('not-found', `There is no file ${path}. Check the path.`, { path });
  if (found.size > LIMITS.bytes) throw badBundle(path, 'it is larger than the limit of 2 GiB');
  advance(task, { label: 'Reading the bundle' });
  const zip = await readFile(path);
  const manifest = readManifest(path, zip);
  const hashes = [...traceSizes(manifest).keys()];
  const files = unpack(path, zip, new Set(hashes.map(traceName)), LIMITS.bytes);
  for (const hash of hashes) {
    advance(task, { label: 'Checking traces' });
    const bytes = files[traceName(hash)];
    if (!bytes || createHash('sha256').update(bytes).digest('hex') !== hash) {
      throw badBundle(path, `trace ${hash.slice(0, 12)} is missing or damaged`);
    }
  }

  const history = openHistory();
  history.database.write(() => {
    const before = readEntries(history, manifest.id);
    const stored = new Map(
      hashes.map((hash) => [hash, history.traces.add(files[traceName(hash)], history.redactor())]),
    );
    for (const run of manifest.runs as Run[]) {
      const traces = run.traces.map((trace) => ({ ...trace, ...stored.get(trace.hash) }));
      history.insertRun({ ...run, traces, status: run.status === 'running' ? 'interrupted' : run.status });
    }
    importInsight(history, manifest, before);
    const investigation = insertEntries(history, manifest.id, manifest.entries);
    requireReadable(path, history, investigation);
    if (investigation.entries.length > before.length) addFacts(history, manifest.id, [{ type: 'imported' }]);
  });
  return manifest.id;
}

/** A later one replaces ours. Where ours has changed too, or other investigations share it, both are kept in one. */
function importInsight(history: History, { id, insight, entries }: Manifest, before: readonly Entry[]): void {
  if (!insight) return;
  const [here, there] = [before, entries].map((list) => list.filter((entry) => entry.type === 'insight'));
  const lacks = (list: readonly Entry[], entry: Entry): boolean => !list.some((each) => each.id === entry.id);
  const ours = getInsight(history, insight.id) ?? getInsight(history, here.at(-1)?.insightId ?? '');
  if (!ours) return saveInsight(history, insight);
  if (!there.some((entry) => lacks(here, entry))) return;
  const isAlsoChangedHere =
    here.some((entry) => lacks(there, entry)) ||
    ours.investigationIds.some((each) => !insight.investigationIds.includes(each));
  if (ours.investigationIds.every((each) => each === id)) removeInsight(history, ours.id);
  saveInsight(history, isAlsoChangedHere ? { ...mergeInsights(ours, insight), id: insight.id } : insight);
}

/** Each kind of run has a result of its own shape, and a report reads them all. */
function requireReadable(path: string, history: History, investigation: Investigation): void {
  const runs = runsOf(history, investigation);
  try {
    toHtml(buildReport(investigation, runs));
    runs.forEach(runBlocks);
  } catch {
    throw badBundle(path, "one of its runs' results is not what its kind of run gives");
  }
}
