import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { jsonPieces } from '../../src/cli/json-pieces.ts';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { describeAbridging } from '../../src/core/integrity/abridge.ts';
import type { CheckResult } from '../../src/core/integrity/check-result.ts';
import { describeContents } from '../../src/core/integrity/summaries.ts';
import { recordCheck } from '../../src/main/integrity/record-check.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { freshHistory } from '../support/investigation.ts';

test('of thousands of tensors, all are reported, and history keeps those that matter', async () => {
  const history = freshHistory();
  const tensors = Array.from({ length: 5000 }, (_, expert) => ({
    name: expert === 4000 ? 'model.norm.weight' : `model.layers.0.mlp.experts.${expert}.up_proj.weight`,
    dtype: 'F32',
    shape: [2, 2],
    data: Float32Array.of(expert, 0.1, -0.3, expert === 4999 ? NaN : 0.7),
  }));
  const [path, bytes] = [join(temporaryFolder(), 'model.safetensors'), writeSafetensors(tensors)];
  writeFileSync(path, bytes);
  writeFileSync(`${path}.sha256`, createHash('sha256').update(bytes).digest('hex'));

  const result = await recordCheck({ path });
  expect(result).toMatchObject({ hashes: [{ matches: true }], findings: [{ tensor: tensors[4999].name }] });
  const largest = new Map(result.tensors.map(({ name, statistics }) => [name, statistics!.max]));
  expect(tensors.slice(1).filter(({ name, data }) => largest.get(name) !== data[0])).toEqual([]);
  const reply = { ok: true, request: undefined, result };
  expect([...jsonPieces(reply)].join('') === JSON.stringify(reply)).toBe(true);

  const kept = history.requireRun<unknown, CheckResult>(result.runId!).result!;
  expect(JSON.stringify(kept).length).toBeLessThan(1.3e6);
  expect([kept.verdict, kept.findings, describeContents(kept)]).toEqual([
    'damaged',
    result.findings,
    describeContents(result),
  ]);
  expect(kept.tensors.map(({ name }) => name)).toEqual(
    expect.arrayContaining([tensors[4000].name, tensors[4999].name]),
  );
  expect([describeAbridging(result), describeAbridging(kept)]).toEqual([
    null,
    expect.stringContaining('of its 5,000 tensors'),
  ]);
});
