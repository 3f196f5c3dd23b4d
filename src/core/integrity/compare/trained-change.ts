// Training changes every part of a matrix a little, and an adapter does so with low rank. Damage is local, or large.
import { dot, energyOf, rowsOf, upperMedian } from '../../compute/arrays.ts';
import { storageNoise } from '../../formats/dtypes.ts';
import type { Weight } from '../../model/weight.ts';
import { transpose } from './matrix.ts';
import { sampleRows } from './sample-rows.ts';
import { keepsOrder } from './unstated-quantization.ts';

/** Enough to show a rank of 80. */
const SAMPLE = { rows: 160, columns: 256 };
/** Two unrelated matrices of one size are 141% apart. */
const LARGEST_ERROR = 0.9;
/** The median row and column hold at least this share of the mean one's change. */
const EVENNESS = 0.1;
/** Taking noisy rows as a basis adds their noise to every other row's. */
const NOISE_MARGIN = 8;
/** What may be left of the change's energy, at least and at most. */
const RESIDUE = { least: 1e-5, most: 0.1 };

interface TrainedChange {
  /** Null where it is over half of what the sample could show. */
  rank: number | null;
}

/** Null where the change is large, is local, or follows from each value alone, as clipping and rounding do. */
export async function measureTrainedChange(candidate: Weight, source: Weight): Promise<TrainedChange | null> {
  const sample = await sampleRows(candidate, source, SAMPLE.rows, SAMPLE.columns);
  const { found, expected, columns, rowCount } = sample;
  const change = found.map((value, index) => value - expected[index]);
  const [energy, sourceEnergy] = [energyOf(change), energyOf(expected)];
  const isEven = (lines: Float32Array[]): boolean =>
    upperMedian(lines.map(energyOf)) > (EVENNESS * energy) / lines.length;
  const rows = rowsOf(change, columns);
  if (!(energy < LARGEST_ERROR ** 2 * sourceEnergy)) return null;
  if (!isEven(rows) || !isEven(rowsOf(transpose(change, columns), rowCount))) return null;
  if (rowCount > 1 && keepsOrder(sample)) return null;

  // Adapters are merged in BF16, whatever type the result is saved in.
  const noiseOf = ({ stored }: Weight): number => Math.max(storageNoise(stored.dtype), storageNoise('BF16')) ** 2;
  const noise = noiseOf(candidate) + noiseOf(source);
  const floor = Math.max(NOISE_MARGIN * noise * sourceEnergy, RESIDUE.least * energy);
  return { rank: rankOf(rows, Math.min(floor, RESIDUE.most * energy)) };
}

/** How many directions must be taken out of the rows, which are changed, to leave no more energy than `floor`. */
function rankOf(rows: Float32Array[], floor: number): number | null {
  const most = Math.min(rows.length, rows[0].length) / 2;
  const energies = rows.map(energyOf);
  for (let rank = 1; rank <= most; rank++) {
    const pivotEnergy = Math.max(...energies);
    const pivot = rows[energies.indexOf(pivotEnergy)].slice();
    for (const [index, row] of rows.entries()) {
      const share = dot(row, pivot) / pivotEnergy;
      for (let column = 0; column < row.length; column++) row[column] -= share * pivot[column];
      energies[index] -= share * share * pivotEnergy;
    }
    if (energies.reduce((sum, energy) => sum + energy, 0) <= floor) return rank;
  }
  return null;
}
