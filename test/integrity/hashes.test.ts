import { createHash } from 'node:crypto';
import {
  appendFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Blake3 } from '../../src/core/compute/blake3.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { checkContents } from '../../src/core/integrity/check-contents.ts';
import type { ShardStatus } from '../../src/core/integrity/check-result.ts';
import { merkleRoot } from '../../src/core/integrity/hashes.ts';
import { locate } from '../../src/main/files/disk.ts';
import { diskScanner } from '../../src/main/integrity/disk-scanner.ts';
import { createHasher } from '../../src/main/integrity/hashers.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { converted, errorsOf, flipBit } from '../support/artifacts.ts';
import { copyOf, editJson } from '../support/variants.ts';
import { modelPath, temporaryFolder } from '../support/fixtures.ts';

const hex = (algorithm: string, bytes: Uint8Array | string) => createHash(algorithm).update(bytes).digest('hex');
const WEIGHTS = 'model.safetensors';

async function rdrrWithoutReport() {
  const path = await converted(modelPath('gpt2'), 'rdrr', 'Q4_K');
  rmSync(join(path, 'conversion-report.json'));
  return path;
}

describe('a manifest', () => {
  test('names the shard and the tensor of one flipped bit', async () => {
    const path = await rdrrWithoutReport();
    flipBit(join(path, 'shard_00000.bin'), 5000);
    const maps: ShardStatus[][] = [];
    const result = await runCheck({ path }, { onShards: (shards) => maps.push(shards) });
    expect(errorsOf(result)).toMatchObject([
      { code: 'hash-mismatch', file: 'shard_00000.bin' },
      { code: 'hash-mismatch', file: 'shard_00000.bin', tensor: expect.stringContaining('wte.weight') },
    ]);
    expect(result.conversion).toMatchObject({ shards: false, complete: false });
    expect(maps[0].every(({ state }) => state === 'waiting')).toBe(true);
    expect(maps.at(-1)!.slice(0, 2)).toMatchObject([{ state: 'damaged' }, { state: 'verified' }]);
  });

  test.each([
    ['doppler', 'doppler-blake3'],
    ['standard', 'blake3'],
  ] as const)('may mean the %s form of blake3', async (variant, algorithm) => {
    const path = await rdrrWithoutReport();
    editJson(join(path, 'manifest.json'), (manifest) => {
      Object.assign(manifest, { hashAlgorithm: 'blake3', artifactIdentity: null, integrityExtensions: null });
      for (const shard of manifest.shards)
        shard.hash = new Blake3(variant).update(readFileSync(join(path, shard.filename))).digest();
    });
    flipBit(join(path, 'shard_00001.bin'), 0);
    const result = await runCheck({ path });
    expect(errorsOf(result)).toMatchObject([{ code: 'hash-mismatch', file: 'shard_00001.bin' }]);
    expect(result.hashes[0]).toMatchObject({ algorithm, matches: true });
  });

  test('that swaps two tensors is caught by their Merkle roots', async () => {
    const path = await rdrrWithoutReport();
    editJson(join(path, 'manifest.json'), ({ tensors }) => {
      const [one, other] = Object.keys(tensors).filter((name) => name.endsWith('ln_1.weight'));
      [tensors[one], tensors[other]] = [tensors[other], tensors[one]];
    });
    const errors = errorsOf(await runCheck({ path }));
    expect(errors.map(({ message }) => message)).toEqual(Array(2).fill(expect.stringContaining("manifest's entry")));
  });

  test('with an unknown algorithm leaves the verdict open, until another hash settles it', async () => {
    const path = await rdrrWithoutReport();
    editJson(join(path, 'manifest.json'), (manifest) => (manifest.hashAlgorithm = 'xxh3'));
    expect(await runCheck({ path })).toMatchObject({
      verdict: 'inconclusive',
      summary: expect.stringContaining('xxh3'),
    });

    const shards = readdirSync(path).filter((name) => name.endsWith('.bin'));
    const lines = shards.map((name) => `${hex('sha256', readFileSync(join(path, name)))}  ${name}\n`);
    writeFileSync(join(path, 'SHA256SUMS'), lines.join(''));
    expect((await runCheck({ path })).verdict).toBe('intact');
  });
});

test('an odd Merkle node pairs with itself', () => {
  const [a, b, c] = ['a', 'b', 'c'].map((text) => hex('sha256', text));
  const parent = (left: string, right: string) => hex('sha256', Buffer.from(left + right, 'hex'));
  expect(merkleRoot(createHasher, [a])).toBe(a);
  expect(merkleRoot(createHasher, [a, b, c])).toBe(parent(parent(a, b), parent(c, c)));
});

test('threads find what one thread finds, and stop when cancelled', async () => {
  const path = await converted(modelPath('qwen3'), 'rdrr', 'Q4_K', { shardSize: 1_000_003 });
  flipBit(join(path, 'shard_00001.bin'), 7);
  const artifact = await openArtifact(await locate(path));
  const check = (threads: number, task = {}) =>
    checkContents(artifact, [], diskScanner(artifact.folder, threads), task);
  const alone = await check(1);
  expect(errorsOf(alone)).toHaveLength(2);
  const shared = await check(3);
  expect([shared.findings, shared.hashes]).toEqual([alone.findings, alone.hashes]);
  const extremes = ({ tensors }: typeof alone) => tensors.map(({ statistics }) => [statistics?.min, statistics?.max]);
  expect(extremes(shared)).toEqual(extremes(alone));
  await expect(check(3, { signal: AbortSignal.abort() })).rejects.toMatchObject({ name: 'AbortError' });
});

test.each<[string, string, (digest: string) => string | Buffer]>([
  ['SHA256SUMS', 'sha256', (digest) => `${digest} *${WEIGHTS}\n${'0'.repeat(64)}  other.gguf\n`],
  ['checksums.txt', 'sha512', (digest) => `# made elsewhere\r\n${digest}  .\\out\\${WEIGHTS}\r\n`],
  ['openssl.checksums', 'sha256', (digest) => `SHA2-256(${WEIGHTS})= ${digest}\n`],
  ['checklist.chk', 'md5', (digest) => `MD5 (${WEIGHTS}) = ${digest}`],
  [`${WEIGHTS}.sha256`, 'sha256', (digest) => Buffer.from(`\uFEFF${digest.toUpperCase()}\r\n`, 'utf16le')],
])('the checksum file %s is verified', async (name, algorithm, write) => {
  const path = copyOf(modelPath('gpt2'));
  const digest = hex(algorithm, readFileSync(join(path, WEIGHTS)));
  writeFileSync(join(path, name), write(digest));
  expect((await runCheck({ path })).hashes).toEqual([
    { file: WEIGHTS, algorithm, origin: name, matches: true, expected: digest, actual: digest },
  ]);
  flipBit(join(path, WEIGHTS), 100_000);
  expect(errorsOf(await runCheck({ path }))).toMatchObject([{ code: 'hash-mismatch', file: WEIGHTS }]);
});

test.skipIf(process.platform === 'win32')("the Hugging Face cache's blob names are verified", async () => {
  const path = copyOf(modelPath('gpt2'));
  const blobs = join(temporaryFolder(), 'blobs');
  mkdirSync(blobs);
  const config = readFileSync(join(path, 'config.json'), 'utf8');
  const names = {
    [WEIGHTS]: hex('sha256', readFileSync(join(path, WEIGHTS))),
    'config.json': hex('sha1', `blob ${config.length}\0${config}`),
  };
  for (const [file, blob] of Object.entries(names)) {
    renameSync(join(path, file), join(blobs, blob));
    symlinkSync(join(blobs, blob), join(path, file));
  }
  expect((await runCheck({ path })).hashes).toMatchObject([{ matches: true }, { matches: true }]);
  appendFileSync(join(path, 'config.json'), ' ');
  expect(errorsOf(await runCheck({ path }))).toMatchObject([{ code: 'hash-mismatch', file: 'config.json' }]);
});

test('a download record is only a warning for a file that was written later', async () => {
  const path = copyOf(modelPath('gpt2'));
  const records = join(path, '.cache', 'huggingface', 'download');
  mkdirSync(records, { recursive: true });
  writeFileSync(join(records, `${WEIGHTS}.metadata`), `commit\n${'ab'.repeat(32)}\n1700000000.5\n`);
  const severity = async () =>
    (await runCheck({ path })).findings.find(({ code }) => code === 'hash-mismatch')?.severity;
  expect(await severity()).toBe('warning');
  utimesSync(join(path, WEIGHTS), 1_700_000_000, 1_700_000_000);
  expect(await severity()).toBe('error');
});

describe("Doppler's report", () => {
  async function checkWith(edit: (report: any) => void) {
    const path = await rdrrWithoutReport();
    const { modelId, shards, tensors, totalSize } = JSON.parse(readFileSync(join(path, 'manifest.json'), 'utf8'));
    const result = { shardCount: shards.length, tensorCount: Object.keys(tensors).length, totalSize };
    const contents = {
      schemaVersion: 1,
      suite: 'convert',
      command: 'convert',
      source: 'doppler',
      modelId,
      timestamp: 'today',
      result,
    };
    edit(contents);
    const report = join(temporaryFolder(), 'report.json');
    writeFileSync(report, JSON.stringify(contents));
    return runCheck({ path, report });
  }

  test('completes a conversion, even where one of its own checks failed', async () => {
    const result = await checkWith((report) => (report.executionContractArtifact = { ok: false }));
    expect(result.conversion).toEqual({ exited: true, manifest: true, shards: true, report: true, complete: true });
    expect(result.findings).toMatchObject([
      { severity: 'warning', message: expect.stringContaining('executionContract') },
    ]);
  });

  test.each<[string, (report: any) => void]>([
    ['schemaVersion', (report) => (report.schemaVersion = 2)],
    ['no result', (report) => delete report.result],
    ['modelId', (report) => (report.modelId = 'another')],
    ['totalSize', (report) => report.result.totalSize++],
  ])('is refused for its %s', async (reason, edit) => {
    const result = await checkWith(edit);
    expect(result.conversion).toMatchObject({ report: false, complete: false });
    expect(errorsOf(result)).toMatchObject([
      { code: 'interrupted-conversion', message: expect.stringContaining(reason) },
    ]);
  });
});
