import { FaultlineError } from '../../errors.ts';
import { listSome } from '../../wording.ts';
import type { ArtifactLocation, RdrrArtifact, RdrrShard } from '../artifact.ts';
import { joinSources, sliceSource, type ByteSource, type Folder } from '../byte-source.ts';
import { checkCompanions, COMPANION_FILES } from '../companions.ts';
import {
  errorFinding,
  findOverlaps,
  findPlaceholder,
  missingShard,
  readOrReport,
  surplusBytes,
  truncatedFile,
  wrongByteCount,
} from '../damage.ts';
import { listTopLevel, originalName, requireInsideFolder } from '../file-names.ts';
import { openQuestion, type Finding } from '../finding.ts';
import { isRecord } from '../json.ts';
import { readJsonObject } from '../read-json.ts';
import {
  impliedRdrrSize,
  isRdrrShardName,
  MANIFEST_FILE,
  readShardList,
  readTensorList,
  type ListedShard,
  type ListedTensor,
} from './manifest.ts';

export async function openRdrr({ folder, file }: ArtifactLocation): Promise<RdrrArtifact> {
  const artifact: RdrrArtifact = {
    format: 'rdrr',
    name: file ?? folder.name,
    folder,
    shards: [],
    isLooseShard: file !== undefined,
    tensors: new Map(),
    findings: [],
    manifest: null,
  };
  const { findings } = artifact;
  const present = file === undefined ? (await listTopLevel(folder)).filter(isRdrrShardName) : [file];
  const source = await folder.open(MANIFEST_FILE);
  if (!source) findings.push(file === undefined ? missingManifest(present) : UNLISTED_SHARD);
  const read = (manifest: ByteSource): Promise<Contents> => readContents({ folder, file }, manifest, findings);
  const contents = source && (await readOrReport(source, findings, read));
  if (!contents) {
    for (const name of present) {
      const shard = await folder.open(name);
      artifact.shards.push({ name, source: shard, size: shard?.size ?? 0, hash: null });
      const placeholder = shard && (await findPlaceholder(shard));
      if (placeholder) findings.push(placeholder);
    }
    return artifact;
  }

  const { manifest, shards, tensors } = contents;
  artifact.manifest = manifest;
  if (file !== undefined) artifact.notGiven = shards.map(({ name }) => name).filter((name) => name !== file);
  const usable = new Map<string, ByteSource>();
  for (const listed of shards.filter(({ name }) => file === undefined || name === file)) {
    const shard = { ...listed, source: await folder.open(listed.name, { isListed: file === undefined }) };
    artifact.shards.push(shard);
    const damage = await checkShard(shard);
    if (damage) findings.push(damage);
    if (shard.source && (!damage || damage.code === 'truncated')) usable.set(shard.name, shard.source);
  }
  addTensors(artifact, tensors, shards, usable);
  findings.push(...findOverlaps(artifact.tensors.values()));

  const listedNames = new Set(shards.map((shard) => shard.name));
  for (const name of present.filter((shard) => !listedNames.has(shard))) {
    const message = `${name} is not in ${MANIFEST_FILE}: it is left from another conversion. Remove it, or put its own manifest beside it.`;
    findings.push({ code: 'stray-shard', severity: file === undefined ? 'warning' : 'error', message, file: name });
  }
  if (file === undefined) await checkTokenizerFiles(folder, manifest, findings);
  return artifact;
}

const UNLISTED_SHARD = openQuestion(
  'missing-manifest',
  `An RDRR shard has no header, so Faultline cannot tell without ${MANIFEST_FILE} whether it is whole or correct. ` +
    'Give the manifest with it.',
);

function missingManifest(shards: string[]): Finding {
  const problem = `There is no ${MANIFEST_FILE} beside ${listSome(shards)}. It is written last, so the conversion or the copy was interrupted`;
  return errorFinding(
    'interrupted-conversion',
    MANIFEST_FILE,
    `${problem}. Copy the manifest here, or convert again with --overwrite.`,
  );
}

interface Contents {
  manifest: Record<string, unknown>;
  shards: ListedShard[];
  tensors: ListedTensor[];
}

async function readContents(
  { folder, file }: ArtifactLocation,
  source: ByteSource,
  findings: Finding[],
): Promise<Contents> {
  const manifest = await readJsonObject(source);
  const shards = withNameOfCopy(readShardList(manifest, weightsFolder(manifest)), file);
  if (Number(manifest.version ?? 1) !== 1) {
    const message = `${MANIFEST_FILE} has version ${JSON.stringify(manifest.version)}, and Faultline reads RDRR version 1.`;
    throw new FaultlineError('unsupported-format', message, { file: MANIFEST_FILE });
  }
  const { tensors, tensorsFile } = manifest;
  if (isRecord(tensors) || typeof tensorsFile !== 'string') {
    return { manifest, shards, tensors: readTensorList(tensors, shards) };
  }

  const listSource = await folder.open(requireInsideFolder(tensorsFile), { isListed: true });
  if (!listSource) findings.push(missingShard(tensorsFile, MANIFEST_FILE));
  const listed = listSource && (await readOrReport(listSource, findings, readJsonObject));
  return { manifest, shards, tensors: listed ? readTensorList(listed, shards) : [] };
}

/** "shard_00002 (1).bin" takes the place of shard_00002.bin. */
function withNameOfCopy(shards: ListedShard[], file: string | undefined): ListedShard[] {
  if (file === undefined || shards.some(({ name }) => name === file)) return shards;
  return shards.map((shard) => (shard.name === originalName(file) ? { ...shard, name: file } : shard));
}

/** A `weightsRef` puts the shards under another root. Only one inside the artifact's folder is followed. */
function weightsFolder({ weightsRef }: Record<string, unknown>): string {
  if (!isRecord(weightsRef) || typeof weightsRef.artifactRoot !== 'string') return '';
  const root = weightsRef.artifactRoot;
  try {
    const inside = requireInsideFolder(root);
    return inside === '' ? '' : `${inside}/`;
  } catch {
    const problem = `${MANIFEST_FILE} keeps its shards at "${root}". Faultline fetches no address and leaves no folder that a model file names`;
    throw new FaultlineError(
      'unsafe-path',
      `${problem}: open that artifact itself, or copy its shards here and remove weightsRef.`,
      { name: root },
    );
  }
}

async function checkShard({ name, size, source }: RdrrShard): Promise<Finding | null> {
  if (!source) return missingShard(name, MANIFEST_FILE);
  // Shards have no header, so one of the right size can be judged only by its hash.
  if (source.size === size) return null;
  return (
    (await findPlaceholder(source)) ??
    (source.size < size ? truncatedFile(source, size) : surplusBytes(source, source.size - size))
  );
}

function addTensors(
  artifact: RdrrArtifact,
  tensors: ListedTensor[],
  shards: ListedShard[],
  usable: Map<string, ByteSource>,
): void {
  const listedSizes = new Map(shards.map(({ name, size }) => [name, size]));
  for (const listed of tensors) {
    const { name, spans } = listed;
    const size = spans.reduce((total, span) => total + span.size, 0);
    const tensor = withUnstatedPadding(listed, size);
    const implied = impliedRdrrSize(tensor) ?? size;
    const outside = spans.find((span) => span.offset + span.size > (listedSizes.get(span.file) ?? 0));
    if (outside) {
      const message = `${name} reaches past the end of ${outside.file}, so ${MANIFEST_FILE} is wrong. Convert the model again.`;
      artifact.findings.push(errorFinding('truncated', outside.file, message, name));
    } else if (implied !== size) {
      artifact.findings.push(wrongByteCount(MANIFEST_FILE, tensor, size, implied));
    } else {
      const parts = spans.flatMap(({ file, offset, size }) => {
        const source = usable.get(file);
        return source && offset + size <= source.size ? [sliceSource(source, offset, size)] : [];
      });
      if (parts.length === spans.length) artifact.tensors.set(name, { ...tensor, bytes: joinSources(name, parts) });
    }
  }
}

/** Older manifests pad rows without saying so. */
function withUnstatedPadding(listed: ListedTensor, size: number): ListedTensor {
  if (listed.layout || listed.shape.length !== 2 || impliedRdrrSize(listed) === size) return listed;
  const padded: ListedTensor = { ...listed, layout: 'row' };
  return impliedRdrrSize(padded) === size ? padded : listed;
}

async function checkTokenizerFiles(
  folder: Folder,
  { tokenizer }: Record<string, unknown>,
  findings: Finding[],
): Promise<void> {
  const named = isRecord(tokenizer) ? (tokenizer.file ?? tokenizer.sentencepieceModel) : undefined;
  const files = typeof named === 'string' ? [requireInsideFolder(named)] : [];
  for (const file of files) {
    if (!(await folder.open(file, { isListed: true }))) findings.push(missingShard(file, MANIFEST_FILE));
  }
  await checkCompanions(folder, [...files, ...COMPANION_FILES], findings);
}
