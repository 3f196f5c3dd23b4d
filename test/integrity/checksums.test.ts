import { createHash } from 'node:crypto';
import { appendFileSync, cpSync, mkdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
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
/** The first and the last line of llama-gguf-hash --sha256. */
const GGUF_HASH = `sha256    838a143d4ab73f6f886b62e854fdc1817c23536316f71b0c9eef55ee5874123c  model.gguf:output.weight
sha256    f3fe19565b0e545b061a0af1263ad8a301c674e44440acf2cbad69b2b991ccc4  model.gguf`;
const table = (row: string) => `\r\nAlgorithm  Hash  Path\r\n---------  ----  ----\r\n${row}\r\n`;

function ggufBeside(files: Record<string, string | Buffer>, name = 'model.gguf') {
  const path = join(temporaryFolder(), name);
  cpSync(GGUF, path);
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(join(path, '..', file, '..'), { recursive: true });
    writeFileSync(join(path, '..', file), text);
  }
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
    ['of SHA-3, with no label', 'checksums.txt', `${hashOf('sha3-256')} *model.gguf\n`],
    ['by b2sum', 'B2SUMS', `${hashOf('blake2b512')}  model.gguf\n`],
    ['by llama-gguf-hash', 'model.gguf.sha256', GGUF_HASH],
    ['by llama-gguf-hash --no-layer', 'hashes.txt', GGUF_HASH.split('\n')[1]],
    ['by llama-gguf-hash, of an earlier name', 'model.gguf.sha256', GGUF_HASH.replaceAll('model.gguf', 'old.gguf')],
  ])('%s finds a flipped bit', async (_, name, text, model) => {
    const path = ggufBeside({ [name]: text }, model);
    expect(await runCheck({ path })).toMatchObject({ verdict: 'intact', hashes: [{ origin: name, matches: true }] });
    flipBit(path, 700_020);
    expect(errorsOf(await runCheck({ path }))).toMatchObject([{ code: 'hash-mismatch' }]);
  });

  test('of the tensor data says what it leaves out, unless the whole file has a hash too', async () => {
    const summaryWith = async (text: string) => (await runCheck({ path: ggufBeside({ 'hashes.txt': text }) })).summary;
    expect(await summaryWith(GGUF_HASH)).toContain('does not cover the settings');
    expect(await summaryWith(`${GGUF_HASH}\n${SHA}  model.gguf`)).toContain('model.gguf matches its hash');
  });

  test.each([`${OTHER}  q8/model.gguf\n${SHA}  q4/model.gguf\n`, `${SHA}  ../old/model.gguf\n`])(
    'that may mean a namesake verifies the file, and never condemns it: %j',
    async (text) => {
      const path = ggufBeside({ SHA256SUMS: text });
      expect(await runCheck({ path })).toMatchObject({ verdict: 'intact', shards: [{ state: 'verified' }] });
      flipBit(path, 700_020);
      expect((await runCheck({ path })).verdict).toBe('inconclusive');
    },
  );

  test.each([
    ['hashes.txt', `${SHA}  model.gguf\n`],
    ['elsewhere/from the page.txt', SHA],
  ])('may be named with the model, in either order: %s', async (name, text) => {
    const path = ggufBeside({ [name]: text });
    const list = join(path, '..', name);
    expect(await runCheck({ path, moreShards: [list] })).toMatchObject({
      verdict: 'intact',
      hashes: [{ matches: true }],
    });
    flipBit(path, 700_020);
    expect(errorsOf(await runCheck({ path: list, moreShards: [path] }))).toMatchObject([{ code: 'hash-mismatch' }]);
  });

  test('that is named and is of no use leaves the verdict open, and another file is refused', async () => {
    const path = ggufBeside({ SHA256SUMS: `${OTHER}  linux.iso\n`, notes: 'hello' });
    const checkWith = (name: string) => runCheck({ path, moreShards: [join(path, '..', name)] });
    expect((await checkWith('SHA256SUMS')).verdict).toBe('inconclusive');
    await expect(checkWith('notes')).rejects.toThrow('only a checksum file may be named with it');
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
    ['checksums.txt', `SM3(model.gguf)= ${OTHER}`],
    ['checksums.txt', `BLAKE2b-256 (model.gguf) = ${OTHER}`],
    ['checksums.txt', `blake2b:${OTHER}  model.gguf`],
    ['B2SUMS', `${OTHER}  model.gguf`],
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
    { SHA256SUMS: `${OTHER}  old/model.gguf\n`, 'old/model.gguf': '' },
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
