import { expect, test } from 'vitest';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { editedModel, errorsOf, type Tensors } from '../support/artifacts.ts';
import { PACKED_SOURCE } from '../support/packed-models.ts';

const [COLUMNS, FAINT_COLUMN, STEP] = [64, 9, 0.06];

function changeColumns(tensors: Tensors, matrices: RegExp, change: (value: number, column: number) => number) {
  for (const [name, { data }] of tensors) {
    if (matrices.test(name)) data.forEach((value, at) => (data[at] = change(value, at % COLUMNS)));
  }
}

// As AutoAWQ leaves column 491 of SmolLM2-135M's first layer.
test('a column that is mostly rounded to zeros does not make its norm wrong', async () => {
  const takers = /0\.self_attn\.[qk]_proj\.weight/;
  const against = await editedModel(PACKED_SOURCE, (tensors) =>
    changeColumns(tensors, /0\.self_attn\.[qkv]_proj\.weight/, (value, at) =>
      at === FAINT_COLUMN ? value / 8 : value,
    ),
  );
  const scaleOf = (column: number) => 1 + (column % 3) / 4;
  const path = await editedModel(against, (tensors) => {
    changeColumns(tensors, /0\.input_layernorm/, (value, column) => value / scaleOf(column));
    changeColumns(tensors, /0\.self_attn\.[qkv]_proj\.weight/, (value, column) => value * scaleOf(column));
    changeColumns(tensors, takers, (value) => STEP * Math.round(value / STEP));
  });
  const result = await runCheck({ path, against });
  expect(result.findings.map(({ pattern }) => pattern)).toContain('rescaled');
  expect(errorsOf(result).filter(({ weight }) => weight?.includes('norm'))).toEqual([]);
});
