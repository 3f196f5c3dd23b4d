import { expect, test } from 'vitest';
import { CALIBRATED, ROUNDED, StepError, type Margins } from '../../src/core/integrity/packed/step-error.ts';
import { gaussian } from '../support/artifacts.ts';

const [ROWS, COLUMNS, STEP] = [200, 1536, 0.2];
const SOURCE = gaussian(ROWS * COLUMNS, 1, 1);
const NOISE = gaussian(ROWS * COLUMNS, 2, 1);

type Change = (value: number, noise: number) => number;
/** As far as llm-compressor's GPTQ moves row 507 of down_proj in SmolLM2-135M's layer 28. */
const straying: Change = (value, noise) => 0.76 * value + 3.1 * noise;

function measured(margins: Margins, changedRows: number, change: Change) {
  const moved = SOURCE.map((value, at) => (at < changedRows * COLUMNS ? change(value, NOISE[at]) : value));
  const found = moved.map((value) => STEP * Math.round(value / STEP));
  return new StepError(margins, 0.01).add(found, SOURCE, new Float32Array(found.length).fill(STEP), COLUMNS);
}

test('a calibrated quantizer may move a few rows by more than their own size', () => {
  expect(measured(CALIBRATED, 2, straying)).toMatchObject({ isExplained: true, strayRows: [0, 1], badRows: [] });
});

test.each<[string, Margins, number, Change]>([
  ['many such rows', CALIBRATED, 3, straying],
  ['one such row after plain rounding', ROUNDED, 1, straying],
  ['a row of other values', CALIBRATED, 1, (_, noise) => noise],
  ['a scaled row', CALIBRATED, 1, (value) => 2 * value],
  ['a row that is drowned', CALIBRATED, 1, (value, noise) => value + 30 * noise],
])('%s is damage', (_, margins, rows, change) => {
  expect(measured(margins, rows, change)).toMatchObject({ isExplained: false, badRowCount: rows });
});
