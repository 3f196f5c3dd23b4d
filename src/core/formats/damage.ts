import { FaultlineError } from '../errors.ts';
import { count } from '../wording.ts';
import type { StoredTensor } from './artifact.ts';
import { readStart, type ByteSource, type Folder } from './byte-source.ts';
import type { Finding, FindingCode } from './finding.ts';
import { formatShape } from './shape.ts';
import { decodeText } from './text.ts';

export function errorFinding(code: FindingCode, file: string, message: string, tensor?: string): Finding {
  return { code, severity: 'error', message, file, ...(tensor === undefined ? {} : { tensor }) };
}

export function missingShard(file: string, listedBy: string): Finding {
  return errorFinding(
    'missing-shard',
    file,
    `${file} is missing, though ${listedBy} lists it. Download or copy it again.`,
  );
}

export function truncatedFile(source: ByteSource, expectedSize: number): Finding {
  const [found, expected] = [source.size, expectedSize].map((size) => size.toLocaleString('en-US'));
  const message = `${source.name} is cut short: it has ${found} of ${expected} bytes. Download or copy it again.`;
  return errorFinding('truncated', source.name, message);
}

export function surplusBytes(source: ByteSource, surplus: number): Finding {
  const problem = `${source.name} has ${count(surplus, 'byte')} outside any tensor`;
  return errorFinding(
    'not-a-model-file',
    source.name,
    `${problem}, as after a badly resumed download. Download it again.`,
  );
}

/** What a failed download leaves in a file's place: nothing, a Git LFS pointer or a server's error page. */
export async function findPlaceholder(source: ByteSource): Promise<Finding | null> {
  const file = source.name;
  if (source.size === 0) return errorFinding('truncated', file, `${file} is empty. Download or copy it again.`);
  const text = decodeText(await readStart(source)).trimStart();
  if (/^version https:\/\/(git-lfs|hawser)\.github\.com\//.test(text)) {
    const message = `${file} is a Git LFS pointer, not the file itself. Run "git lfs pull", or download it directly.`;
    return errorFinding('lfs-pointer', file, message);
  }
  const isPage = /^<(!doctype|html|head|body|\?xml|error)\b/i.test(text);
  const isRefusal = /^(\{\s*"error"\s*:|entry not found|invalid (username|credentials)|access to model )/i.test(text);
  if (!isPage && !isRefusal) return null;
  const remedy = 'Check the address and your access token, and download it again.';
  return errorFinding(
    'not-a-model-file',
    file,
    `${file} is a web page or a server's error, not a model file. ${remedy}`,
  );
}

/** Reads a file's structure. Where the file is damaged, adds a finding and gives null. */
export async function readOrReport<T>(
  source: ByteSource,
  findings: Finding[],
  read: (source: ByteSource) => Promise<T>,
): Promise<T | null> {
  const placeholder = await findPlaceholder(source);
  if (placeholder) {
    findings.push(placeholder);
    return null;
  }
  try {
    return await read(source);
  } catch (error) {
    findings.push(await explainDamage(source, error));
    return null;
  }
}

/** Null where the file is absent or damaged. */
export async function readIfIntact<T>(
  folder: Folder,
  name: string,
  read: (source: ByteSource) => Promise<T>,
): Promise<T | null> {
  const source = await folder.open(name);
  return source && readOrReport(source, [], read);
}

/** Rethrows an error that does not show damage, such as a limit or a failed read. */
async function explainDamage(source: ByteSource, error: unknown): Promise<Finding> {
  const file = source.name;
  if (!(error instanceof FaultlineError)) throw error;
  if (error.code === 'truncated') return errorFinding('truncated', file, error.message);
  if (error.code !== 'not-a-model-file' && error.code !== 'invalid-json') throw error;
  if ((await readStart(source)).every((byte) => byte === 0)) {
    return errorFinding(
      'zero-filled',
      file,
      `${file} begins with zeros, as an unfinished download does. Download it again.`,
    );
  }
  const remedy = error.code === 'invalid-json' ? ' Fix it, or download it again.' : '';
  return errorFinding('not-a-model-file', file, error.message + remedy);
}

export function notAModelFile(file: string, kind: string, reason: string): FaultlineError {
  return new FaultlineError('not-a-model-file', `${file} is not ${kind}: ${reason}. Download or write it again.`, {
    file,
  });
}

const MAX_OVERLAP_FINDINGS = 20;

export function findOverlaps(tensors: Iterable<StoredTensor>): Finding[] {
  const spans = [...tensors].flatMap(({ name, spans }) => spans.map((span) => ({ ...span, name })));
  const findings: Finding[] = [];
  for (const [file, inFile] of Map.groupBy(spans, (span) => span.file)) {
    let furthest = { end: 0, name: '' };
    for (const { offset, size, name } of inFile.sort((a, b) => a.offset - b.offset)) {
      if (size > 0 && offset < furthest.end) {
        const problem = `${name} and ${furthest.name} claim the same bytes of ${file}`;
        findings.push(errorFinding('overlap', file, `${problem}. Convert or download the model again.`, name));
        if (findings.length === MAX_OVERLAP_FINDINGS) return findings;
      }
      if (offset + size > furthest.end) furthest = { end: offset + size, name };
    }
  }
  return findings;
}

export function wrongByteCount(
  file: string,
  tensor: Pick<StoredTensor, 'name' | 'dtype' | 'shape'>,
  size: number,
  implied: number,
): Finding {
  const { name, dtype, shape } = tensor;
  const message = `${name} has ${size} bytes, but ${dtype} ${formatShape(shape)} takes ${implied}. Convert or download the model again.`;
  return errorFinding('shape-mismatch', file, message, name);
}
