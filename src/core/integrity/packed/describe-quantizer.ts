// What a correct quantization did to the weights, and whether that is usual.
import { upperMedian } from '../../compute/arrays.ts';
import { isQuantized, storageNoise } from '../../formats/dtypes.ts';
import { openQuestion, type Finding } from '../../formats/finding.ts';
import type { Weight, Weights } from '../../model/weight.ts';
import { count, list, listSome, percent } from '../../wording.ts';
import type { WeightError } from '../compare/compare-matrix.ts';
import type { Calibration } from './calibration.ts';

/** Of the error of rounding Gaussian weights. Trained ones have heavier tails, and a calibrated quantizer adds its moves. */
const MOST_USUAL = { rounded: 1.7, calibrated: 2.5 };
const NAMED_TYPES = 3;

/** `correct` are the weights that were found to be copies. */
export function describeQuantizer(correct: WeightError[], calibration: Calibration, rescaled: Weights): Finding[] {
  const moved = correct.filter(({ change }) => change === 'calibrated');
  return [...describeLoss(correct, calibration), ...describeMoves(moved, calibration), ...describeFolds(rescaled)];
}

function describeLoss(correct: WeightError[], calibration: Calibration): Finding[] {
  const byType = Map.groupBy(
    correct.filter(({ storage, error }) => isQuantized(storage) && error > 0),
    ({ storage }) => storage,
  );
  const losses = [...byType]
    .map(([type, weights]) => {
      const [error, usual] = [upperMedian(weights.map((weight) => weight.error)), storageNoise(type)];
      // Eight bits are no finer than the BF16 scales that many formats give them.
      const most = MOST_USUAL[calibration ? 'calibrated' : 'rounded'] * Math.hypot(usual, 2 * storageNoise('BF16'));
      const text = `${percent(error)} in ${type}, where rounding alone gives about ${percent(usual)}`;
      return { text, weights: weights.length, isUsual: error <= most };
    })
    .sort((a, b) => b.weights - a.weights);
  if (losses.length === 0) return [];
  const unusual = losses.filter(({ isUsual }) => !isUsual);
  const named = (unusual.length > 0 ? unusual : losses).slice(0, NAMED_TYPES).map(({ text }) => text);
  const sizes = `The typical matrix differs from the source's by ${named.join('; and by ')}.`;
  const code = 'quantization-loss';
  if (unusual.length === 0) {
    const usual = calibration ? 'usual for a quantizer that calibrates' : 'usual';
    const message = `${sizes} That is ${usual}. "faultline diagnose" measures what it does to the output.`;
    return [{ code, severity: 'info', message }];
  }
  const reason = 'the steps are coarser than these weights need, or a few large values stretch them';
  const message = `${sizes} That is more than usual: ${reason}. Try smaller groups.`;
  return [{ code, severity: 'warning', message }];
}

function describeMoves(moved: WeightError[], calibration: Calibration): Finding[] {
  if (moved.length === 0) return [];
  const [error, allowance] = (['error', 'allowance'] as const).map((key) =>
    percent(upperMedian(moved.map((one) => one[key]))),
  );
  const fate = `${count(moved.length, 'weight')} moved by more than rounding, typically by ${error}`;
  if (calibration === 'unexplained') {
    const causes = list(["MLX's DWQ", 'a merged adapter', 'a fine-tune']);
    const message = `${fate}. The files do not say why, and ${causes} all do that. Compare with the very model that was quantized.`;
    return [openQuestion('not-compared', message)];
  }
  const blind = `Another change of up to ${allowance}, such as a merged adapter, would pass as that.`;
  const message = `${fate}, as GPTQ, AWQ and AutoRound move them to keep the output. ${blind}`;
  const severity = calibration === 'stated' ? 'info' : 'warning';
  return [{ code: 'quantization-loss', severity, message, pattern: 'calibrated' }];
}

export function describeStrayRows({ stored, rows }: Weight, strayRows: number[]): Finding | null {
  if (strayRows.length === 0) return null;
  const message =
    `${stored.name} is far from the source's in ${count(strayRows.length, 'row')} of ${rows} (${listSome(strayRows.map(String))}). ` +
    'GPTQ does that where a few inputs are huge, and damage may too. "faultline diagnose" measures what it does to the output.';
  const place = { file: stored.spans[0]?.file, tensor: stored.name };
  return { code: 'quantization-loss', severity: 'warning', message, pattern: 'calibrated', ...place };
}

function describeFolds({ size }: Weights): Finding[] {
  if (size === 0) return [];
  const message =
    `${count(size, 'weight')} hold scales that cancel between a norm or a matrix and the next, as AWQ and SmoothQuant fold them in. ` +
    'They were compared with the source under the same scales. Nothing needs doing.';
  return [{ code: 'quantization-loss', severity: 'info', message, pattern: 'rescaled' }];
}
