import { createHash } from 'node:crypto';
import { appendFileSync, cpSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { errorsOf, flipBit, overwriteBytes } from '../support/artifacts.ts';
import { fixture, modelPath, temporaryFolder } from '../support/fixtures.ts';
import { copyOf } from '../support/variants.ts';

const GGUF = fixture('gguf', 'llama-q4_k_m.gguf');
const hashOf = (algorithm: string) => createHash(algorithm).update(readFileSync(GGUF)).digest('hex');
const SHA = hashOf('sha256');
const UPPER = SHA.toUpperCase();
const OTHER = 'ab'.repeat(32);
const table = (row: string) => `\r\nAlgorithm  Hash  Path\r\n---------  ----  ----\r\n${row}\r\n`;

function ggufBeside(files: Record<string, string | Buffer>, name = 'model.gguf') {
  const path = join(temporaryFolder(), name);
  cpSync(GGUF, path);
  for (const [file, text] of Object.entries(files)) writeFileSync(join(path, '..', file), text);
  return path;
}

describe('a checksum file', () => {
  test.each<[string, string, string | Buffer, string?]>([
    ['without the extension', 'model.sha256', SHA],
    ['of the standard input', 'model.gguf.sha256', `${SHA}  -\n`],
    ['of the standard input, by a name of its own', 'SHA256SUMS', `${SHA} *-\n`],
    ['of an earlier name', 'model.gguf.sha256', `${SHA}  ggml-model-q4.gguf\n`],
    ['of an earlier name, without the extension', 'model.sha256', `${SHA}  out/old.gguf\n`],
    ["of a browser's second copy", 'SHA256SUMS', `${SHA}  model.gguf\n${OTHER}  b.gguf\n`, 'model (1).gguf'],
    ['with CR line ends', 'SHA256SUMS', `${OTHER}  a.gguf\r${SHA}  model.gguf\r`],
    ["in PowerShell's table", 'SHA256SUMS.txt', table(`SHA256     ${UPPER}     C:\\my models\\model.gguf  `)],
    ['in that table, cut short', 'hash.txt', Buffer.from(`\uFEFF${table(`SHA256  ${UPPER}  C:\\Us...`)}`, 'utf16le')],
    [
      "in PowerShell's list",
      'checksums.txt',
      `\nAlgorithm : SHA256\nHash      : ${UPPER}\nPath      : C:\\model.gguf\n`,
    ],
    ["in PowerShell's CSV", 'hashes.csv', `"Algorithm","Hash","Path"\n"SHA256","${UPPER}","C:\\m\\model.gguf"\n`],
    ['by certutil', 'sha256.txt', `SHA256 hash of model.gguf:\r\n${SHA}\r\nCertUtil: -hashfile command completed.\r\n`],
    ['by OpenSSL from a pipe', 'model.gguf.sha256', `SHA2-256(stdin)= ${SHA}\n`],
    ['with the name first', 'checksums.txt', `model.gguf: ${SHA}\n`],
    ['of SHA-384', 'model.gguf.sha384', hashOf('sha384')],
  ])('%s finds a flipped bit', async (_, name, text, model) => {
    const path = ggufBeside({ [name]: text }, model);
    expect(await runCheck({ path })).toMatchObject({ verdict: 'intact', hashes: [{ origin: name, matches: true }] });
    flipBit(path, 700_020);
    expect(errorsOf(await runCheck({ path }))).toMatchObject([{ code: 'hash-mismatch' }]);
  });

  test('that knows only other names verifies a renamed file, and cannot clear one that differs', async () => {
    const path = ggufBeside({ SHA256SUMS: `${OTHER}  a-Q8_0.gguf\n${SHA}  a-Q4_K_M.gguf\n` });
    expect(await runCheck({ path })).toMatchObject({ verdict: 'intact', shards: [{ state: 'verified' }] });
    flipBit(path, 700_020);
    expect(await runCheck({ path })).toMatchObject({
      verdict: 'inconclusive',
      summary: expect.stringContaining('SHA256SUMS does not name model.gguf'),
    });
  });

  test.each<[string, string]>([
    ['model.gguf.sha256', 'see the release page'],
    ['checksums.txt', `| model.gguf | ${SHA} |`],
    ['checksums.txt', `SHA3-256(model.gguf)= ${OTHER}`],
    ['checksums.txt', `BLAKE2b (model.gguf) = ${OTHER}${OTHER}`],
    ['checksums.txt', `blake2s:${OTHER}  model.gguf`],
    ['B2SUMS', `${OTHER}${OTHER}  model.gguf`],
  ])('%s, which cannot be read, leaves the verdict open: %s', async (name, text) => {
    expect(await runCheck({ path: ggufBeside({ [name]: text }) })).toMatchObject({
      verdict: 'inconclusive',
      hashes: [],
      summary: expect.stringContaining(name),
    });
  });

  test.each<Record<string, string>>([
    { SHA256SUMS: `${OTHER}  linux.iso\n` },
    { SHA256SUMS: `${OTHER}  other.gguf\n`, 'other.gguf': '' },
    { 'other.gguf.sha256': OTHER, 'other.gguf': '' },
    { 'model.zip.sha256': OTHER },
    { 'model.sha256': `${OTHER}  model.tar\n` },
  ])('of another file is not held against this one: %j', async (files) => {
    expect(await runCheck({ path: ggufBeside(files) })).toMatchObject({
      verdict: 'intact',
      summary: expect.stringContaining('no hash to compare, so a flipped bit would not show'),
    });
  });
});

describe('tokenizer.model', () => {
  const errorsAfter = async (damage: (path: string) => void) => {
    const path = copyOf(modelPath('gemma3'));
    damage(join(path, 'tokenizer.model'));
    return errorsOf(await runCheck({ path })).map(({ code, file }) => `${code} ${file}`);
  };

  test('is found cut short, inside a piece or between two', async () => {
    const firstPieceEnd = 2 + readFileSync(join(modelPath('gemma3'), 'tokenizer.model'))[1];
    for (const size of [firstPieceEnd, 3000, 7650]) {
      expect(await errorsAfter((path) => truncateSync(path, size))).toEqual(['truncated tokenizer.model']);
    }
  });

  test("is found to have a hole, and may be tiktoken's text", async () => {
    expect(await errorsAfter((path) => overwriteBytes(path, 2048, new Uint8Array(512)))).toEqual([
      'not-a-model-file tokenizer.model',
    ]);
    expect(await errorsAfter((path) => writeFileSync(path, 'IQ== 0\nIg== 1\n'))).toEqual([]);
  });
});

test.each<[string, (path: string) => void]>([
  ['rewritten', (path) => flipBit(path, 700_020)],
  ['longer', (path) => appendFileSync(path, 'more')],
  ['shorter', (path) => truncateSync(path, 500_000)],
])('a file that is %s before the check ends gets no verdict', async (_, change) => {
  const path = ggufBeside({ 'model.gguf.sha256': SHA });
  let isChanged = false;
  const onShards = () => {
    if (!isChanged) change(path);
    isChanged = true;
  };
  await expect(runCheck({ path }, { onShards })).rejects.toMatchObject({
    code: 'file-changed',
    message: expect.stringContaining('model.gguf has changed'),
  });
});
