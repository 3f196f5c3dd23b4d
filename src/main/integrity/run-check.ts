import { stat } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import type { Artifact } from '../../core/formats/artifact.ts';
import { withList, type ListLocation } from '../../core/formats/borrowed-list.ts';
import { originalName } from '../../core/formats/file-names.ts';
import { errorsIn } from '../../core/formats/finding.ts';
import { isShardList, openArtifact } from '../../core/formats/open-artifact.ts';
import type { ChecksumFile } from '../../core/integrity/attribute-checksums.ts';
import type { CheckRequest, CheckResult, CheckTask, ShardStatus } from '../../core/integrity/check-result.ts';
import { compareArtifacts } from '../../core/integrity/compare-artifacts.ts';
import { worstOf } from '../../core/integrity/compare/compare-matrix.ts';
import type { Comparison } from '../../core/integrity/compare/compare-weights.ts';
import { mergeResults } from '../../core/integrity/merge-results.ts';
import { concludeCheck } from '../../core/integrity/verdict.ts';
import { whileUnchanged } from '../../core/integrity/watch-files.ts';
import { isAdapter } from '../../core/model/adapter.ts';
import { once } from '../../core/once.ts';
import { withAllCores } from '../compute/threads.ts';
import { findUnfinished, readJournal, type Journal } from '../convert/journal.ts';
import { outputPath, PARTIAL_SUFFIX, type Output } from '../convert/output-names.ts';
import { locate } from '../files/disk.ts';
import { findAdapted, openAdapted } from '../models/adapted.ts';
import { resolveModelPath } from '../models/resolve.ts';
import { checkArtifact } from './check-artifact.ts';
import { interruption } from './conversion-evidence.ts';
import { readGivenChecksums } from './expected-hashes.ts';

interface Checked {
  result: CheckResult;
  /** Null where a conversion left nothing to open. */
  artifact: Artifact | null;
}

interface IntactSource extends Checked {
  artifact: Artifact;
  /** The folder of the adapter that is merged into it. */
  adapter?: string;
}

type SourceChecker = (candidate: Artifact) => Promise<IntactSource>;

/** Checks an artifact's structure, hashes and values, and compares it with its source if one is named. */
export async function runCheck(
  { path, moreShards = [], against, adapter, report }: CheckRequest,
  task: CheckTask = {},
): Promise<CheckResult> {
  if (adapter !== undefined && against === undefined) {
    throw new FaultlineError(
      'usage',
      'An adapter needs its base. Name that with --against, or give the adapter there.',
    );
  }
  const sourcePath = against === undefined ? null : await resolveModelPath(against, task);
  const checkedSource = sourcePath === null ? null : sourceChecker(sourcePath, adapter, task);
  const results: CheckResult[] = [];
  const { paths, checksums } = await separateChecksums([path, ...moreShards]);
  const { shards: references, list } = await separateList(paths);
  const isPicked = paths.length > 1;
  for (const reference of references) {
    const earlier = results.flatMap(({ shards }) => shards);
    const onShards = (shards: ShardStatus[]): void => task.onShards?.([...earlier, ...shards]);
    const checked = await checkPath(
      reference,
      { report, list, checksums, isPicked },
      { ...task, onShards: task.onShards && onShards },
    );
    const { name, isLooseShard } = checked.result;
    if (isPicked && !isLooseShard) {
      const message =
        `${name} is a whole model, not a shard, so only a checksum file may be named with it. ` +
        'Check one model at a time. Name its source with --against, and a conversion report with --report.';
      throw new FaultlineError('usage', message);
    }
    results.push(checkedSource ? await withComparison(checked, checkedSource, task) : checked.result);
  }
  return mergeResults(results);
}

async function separateChecksums(given: string[]): Promise<{ paths: string[]; checksums: ChecksumFile[] }> {
  const lists: (ChecksumFile | null)[] = [];
  if (given.length > 1) for (const path of given) lists.push(await readGivenChecksums(path));
  const paths = given.filter((_, at) => !lists[at]);
  if (paths.length === 0) throw new FaultlineError('usage', 'These are all checksum files. Name the model too.');
  return { paths, checksums: lists.filter((list) => list !== null) };
}

/** Among several paths, a manifest or an index is the list of the shards that the others name. */
async function separateList(paths: string[]): Promise<{ shards: string[]; list?: Circumstances['list'] }> {
  const list = paths.find((path) => isShardList(originalName(basename(path))));
  const shards = paths.filter((path) => path !== list);
  if (list === undefined || shards.length === 0) return { shards: paths };
  const { folder } = await locate(await resolveModelPath(list));
  return { shards, list: { folder, file: basename(list) } };
}

/** The source is checked once, when it is first needed. An adapter alone is compared with another as it is. */
function sourceChecker(path: string, adapter: string | undefined, task: CheckTask): SourceChecker {
  const asItIs = once(() => checkSource(path, task));
  const withAnyAdapter = once(async (): Promise<IntactSource> => {
    const adapted = await findAdapted(path, adapter, task);
    if (!adapted) return asItIs();
    await checkSource(adapted.file, task);
    const { result } = await checkSource(adapted.base, task);
    const artifact = await openAdapted(adapted);
    return { result: { ...result, name: artifact.name }, artifact, adapter: adapted.adapter };
  });
  return (candidate) => (isAdapter(candidate) && adapter === undefined ? asItIs() : withAnyAdapter());
}

async function checkSource(path: string, task: CheckTask): Promise<IntactSource> {
  const { result, artifact } = await checkPath(path, {}, { ...task, onShards: undefined });
  const damage = errorsIn(result.findings);
  if (artifact && damage.length === 0) return { result, artifact };
  const message = `The source ${result.name} is itself damaged, so it proves nothing. ${damage[0].message}`;
  throw new FaultlineError('damaged-artifact', message, { findings: damage });
}

async function withComparison(
  { result, artifact }: Checked,
  checkedSource: SourceChecker,
  task: CheckTask,
): Promise<CheckResult> {
  if (!artifact) {
    return { ...result, skipped: [...result.skipped, 'The comparison with the source: there is no model to compare.'] };
  }
  const source = await checkedSource(artifact);
  const comparison = await whileUnchanged(source.artifact, () =>
    whileUnchanged(artifact, () => withAllCores(() => compareArtifacts(artifact, source.artifact, task))),
  ).catch((error: unknown): Comparison => {
    // Damage is damage, whatever the source.
    if (result.verdict !== 'damaged' || !(error instanceof FaultlineError) || error.code !== 'different-model') {
      throw error;
    }
    return { findings: [], weights: [], skipped: [`The comparison with the source. ${error.message}`] };
  });
  const byTensor = Map.groupBy(comparison.weights, ({ tensor }) => tensor);
  return concludeCheck({
    ...result,
    findings: [...result.findings, ...comparison.findings],
    skipped: [...result.skipped, ...comparison.skipped],
    against: { name: source.result.name, path: source.result.path, ...(source.adapter && { adapter: source.adapter }) },
    tensors: result.tensors.map((tensor) => {
      const worst = worstOf(byTensor.get(tensor.name));
      return worst ? { ...tensor, error: worst.error, allowance: worst.allowance, storage: worst.storage } : tensor;
    }),
  });
}

interface Circumstances {
  report?: string;
  /** The manifest or index that was given with the shard. */
  list?: ListLocation;
  checksums?: ChecksumFile[];
  /** Whether the path is one of several. */
  isPicked?: boolean;
}

async function checkPath(
  reference: string,
  { report, list, checksums, isPicked }: Circumstances,
  task: CheckTask,
): Promise<Checked> {
  let path = resolve(reference);
  let artifact: Artifact;
  try {
    path = await resolveModelPath(reference, task);
    const location = await locate(path);
    const folder = list ? withList(list, location.folder) : location.folder;
    artifact = await openArtifact({ ...location, folder }, { isPicked });
  } catch (error) {
    const isEmpty = error instanceof FaultlineError && ['not-found', 'no-model'].includes(error.code);
    const unfinished = isEmpty ? await findUnfinished(path) : null;
    if (!unfinished) throw error;
    return { artifact: null, result: nothingWritten(unfinished.output, unfinished.journal) };
  }

  const isFolder = (await stat(path)).isDirectory();
  const folder = isFolder ? path : dirname(path);
  const output = artifact.format === 'gguf' ? { folder, file: withoutPartial(artifact.shards[0].name) } : { folder };
  const journal = artifact.format === 'safetensors' ? null : await readJournal(output);
  const examine = (opened: Artifact): ReturnType<typeof checkArtifact> => {
    const work = (): ReturnType<typeof checkArtifact> =>
      checkArtifact(opened, { output, journal, report, checksums }, task);
    // The journal already says that the files are being written.
    return journal?.isRunning ? work() : whileUnchanged(opened, work);
  };
  const checkOne = async (opened: Artifact): Promise<Checked> => ({
    artifact: opened,
    result: concludeCheck({ ...(await examine(opened)), path, against: null }),
  });
  if (!lacksItsList(artifact)) return checkOne(artifact);
  const { checkWithLibrary } = await import('../library/loose-shard.ts');
  return checkWithLibrary(artifact, checkOne);
}

/** A loose shard with no manifest or index beside it. */
function lacksItsList(artifact: Artifact): boolean {
  if (!artifact.isLooseShard || artifact.format === 'gguf') return false;
  return artifact.format === 'rdrr' ? artifact.manifest === null : artifact.indexFile === null;
}

function withoutPartial(name: string): string {
  return name.endsWith(PARTIAL_SUFFIX) ? name.slice(0, -PARTIAL_SUFFIX.length) : name;
}

function nothingWritten(output: Output, journal: Journal): CheckResult {
  return concludeCheck({
    name: basename(outputPath(output)),
    path: outputPath(output),
    format: output.file ? 'gguf' : 'rdrr',
    isLooseShard: false,
    findings: [interruption(output, journal)],
    conversion: { exited: false, manifest: false, shards: false, report: null, complete: false },
    shards: [],
    hashes: [],
    merkleRoots: 0,
    skipped: ['Hashes and values: there is no model to read yet.'],
    tensors: [],
    against: null,
  });
}
