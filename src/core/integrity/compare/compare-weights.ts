import { upperMedian } from '../../compute/arrays.ts';
import { canDecode } from '../../formats/dtypes.ts';
import { openQuestion, type Finding } from '../../formats/finding.ts';
import { EMBEDDINGS_WEIGHT, hasTiedHead, HEAD_WEIGHT } from '../../model/graph/head.ts';
import { headDimOf, settingsOf } from '../../model/graph/read-settings.ts';
import type { NormSpec } from '../../model/graph/settings.ts';
import type { Network } from '../../model/model.ts';
import { moduleRunnerOf } from '../../model/modules/module-graph.ts';
import { stagesOf, type ModelSpec } from '../../model/spec.ts';
import type { Weight, Weights } from '../../model/weight.ts';
import { mappedVector } from '../../model/weights/views.ts';
import { advance, type Task } from '../../task.ts';
import { count, listSome, percent } from '../../wording.ts';
import { findCalibration } from '../packed/calibration.ts';
import { describeQuantizer } from '../packed/describe-quantizer.ts';
import { foldScales } from '../packed/fold-scales.ts';
import { foldSitesOfGraph, foldSitesOfNames, type FoldSite } from '../packed/fold-sites.ts';
import { summarizeMissing } from './adapter-share.ts';
import { compareMatrix, type MatrixPair, type WeightError } from './compare-matrix.ts';
import { slabsOf } from './matrix.ts';
import type { Rounding } from './rounding.ts';
import { bitsOfError } from './unstated-quantization.ts';

export interface Comparison {
  findings: Finding[];
  weights: WeightError[];
  /** What was not compared, and why. */
  skipped: string[];
  /** Those of the source's weights that the candidate's quantizer has folded scales into, with the same folded in. */
  rescaled?: Weights;
  /** Those of the candidate's that were packed wrongly, as they were meant. */
  fixed?: Weights;
}

/** A quantized copy has at least this share of its matrices quantized. With fewer, something befell those few. */
const QUANTIZED_SHARE = 0.25;

/**
 * Compares every weight that the source computes with. `folded` is what the candidate has added to its norm weights
 * where the source adds it at run time.
 */
export async function compareWeights(
  candidate: Network,
  source: Network,
  folded: number,
  task: Task,
): Promise<Comparison> {
  const hasOwnHead = !hasTiedHead(candidate.spec) || !hasTiedHead(source.spec);
  const [found, expected] = [usedWeights(candidate, hasOwnHead), usedWeights(source, hasOwnHead)];
  // GGUF has their exponentials, whose rounding is that of a value near 1.
  const logarithms = new Set(stagesOf(source.spec.stages, 'delta_rule').map(({ weights }) => weights[0]));
  const sites = moduleRunnerOf(source.spec) ? foldSitesOfNames(expected) : foldSitesOfGraph(source.spec);
  const refine = (pair: MatrixPair): MatrixPair => {
    const { name } = pair.source;
    const norm = normOf(source.spec, name);
    if (logarithms.has(name)) return { ...pair, offset: 1, isLogarithm: true };
    return {
      ...pair,
      candidate: norm && folded !== 0 ? shifted(pair.candidate, -folded) : pair.candidate,
      offset: norm ? Math.max(Math.abs(norm.weightOffset), Math.abs(folded)) : 0,
      isVocabulary: name === EMBEDDINGS_WEIGHT || name === HEAD_WEIGHT,
      headDim: /\.[qk]_proj\.weight$/.test(name) ? headDimOf(name, source.spec) : undefined,
    };
  };
  const comparison = await compareMatrices(found, expected, task, refine, folded === 0 ? sites : []);
  if (hasTiedHead(candidate.spec) && !hasTiedHead(source.spec)) {
    comparison.findings = comparison.findings.map((finding) =>
      finding.weight === HEAD_WEIGHT ? droppedHead(expected.get(HEAD_WEIGHT)) : finding,
    );
  }
  return comparison;
}

/** Compares matrices of the same name, and reports those that only one side has. */
export async function compareMatrices(
  found: ReadonlyMap<string, Weight>,
  original: ReadonlyMap<string, Weight>,
  task: Task,
  refine: (pair: MatrixPair) => MatrixPair = (pair) => pair,
  foldSites: FoldSite[] = [],
): Promise<Comparison> {
  const rescaled = await foldScales(found, original, foldSites, task);
  const expected = new Map([...original, ...rescaled]);
  const calibration = await findCalibration(found, expected, rescaled.size > 0);
  const fixed = new Map<string, Weight>();
  const comparison: Comparison = { findings: [], weights: [], skipped: [], rescaled, fixed };
  const siblings = [...expected.values()].filter(({ stored }) => canDecode(stored.dtype));
  const total = siblings.reduce((sum, { rows, columns }) => sum + rows * columns, 0);
  const undecodable = new Map<string, string[]>();
  let done = 0;
  let likelyQuantization: Rounding | undefined;
  for (const [name, source] of expected) {
    const candidate = found.get(name);
    if (!candidate) {
      comparison.findings.push(await onOneSide(source, 'source'));
      continue;
    }
    const unknownType = [source.stored.dtype, candidate.stored.dtype].find((dtype) => !canDecode(dtype));
    if (unknownType) {
      undecodable.set(unknownType, [...(undecodable.get(unknownType) ?? []), candidate.stored.name]);
    } else {
      const pair = refine({
        candidate,
        source,
        siblings,
        likelyQuantization,
        calibration,
        isRescaled: rescaled.has(name),
      });
      const { weight, finding, ...verdict } = await compareMatrix(pair, (values) => {
        done += values;
        advance(task, { label: 'Comparing weights with the source', done, total, unit: 'items' });
      });
      likelyQuantization = verdict.quantization ?? likelyQuantization;
      if (verdict.fixed) fixed.set(name, verdict.fixed);
      comparison.weights.push(weight);
      if (finding) comparison.findings.push(finding);
    }
  }
  for (const [name, extra] of found) {
    if (!expected.has(name)) comparison.findings.push(await onOneSide(extra, 'candidate'));
  }
  for (const [dtype, tensors] of undecodable) {
    comparison.skipped.push(`The comparison of ${listSome(tensors)}: ${dtype} cannot be decoded.`);
    const message = `${count(tensors.length, 'weight')} could not be compared: Faultline cannot read ${dtype}. Compare a copy in F16 or BF16.`;
    comparison.findings.push(openQuestion('not-compared', message));
  }
  comparison.findings.push(...summarizeMissing(comparison.findings, expected));
  const matrices = siblings.filter(({ rows }) => rows > 1).length;
  comparison.findings.push(...describeQuantization(comparison.weights, found, matrices));
  const wrong = new Set(comparison.findings.map(({ weight }) => weight));
  const correct = comparison.weights.filter(({ name }) => !wrong.has(name));
  comparison.findings.push(...describeQuantizer(correct, calibration, rescaled));
  return comparison;
}

function describeQuantization(weights: WeightError[], found: ReadonlyMap<string, Weight>, matrices: number): Finding[] {
  const quantized = weights.filter(({ change }) => change === 'quantized');
  if (quantized.length === 0) return [];
  const base = { code: 'weight-mismatch', pattern: 'quantized' } as const;
  const fate = (error: number): string =>
    `by ${percent(error)}, which is a quantization to about ${bitsOfError(error)} bits that neither file states`;
  const remedy = 'One side is a dequantized copy: for full precision, go back to the original.';
  if (quantized.length >= QUANTIZED_SHARE * matrices) {
    const typical = fate(upperMedian(quantized.map(({ error }) => error)));
    const message = `${quantized.length} of ${matrices} matrices differ from the source's ${typical}. ${remedy}`;
    return [{ ...base, severity: 'warning', message }];
  }
  return quantized.map(({ name, tensor, error }) => ({
    ...base,
    severity: 'error',
    message: `${tensor}, unlike most matrices, differs from the source's ${fate(error)}. Convert it again.`,
    file: found.get(name)?.stored.spans[0]?.file,
    tensor,
    weight: name,
  }));
}

/** With `withHead`, a tied head is listed as a weight of its own, so that it can be compared with an untied one. */
function usedWeights({ spec, weights }: Network, withHead: boolean): Map<string, Weight> {
  const used = new Map<string, Weight>(weights);
  const table = weights.get(EMBEDDINGS_WEIGHT);
  if (hasTiedHead(spec)) used.delete(HEAD_WEIGHT);
  if (hasTiedHead(spec) && withHead && table) used.set(HEAD_WEIGHT, { ...table, name: HEAD_WEIGHT });
  return used;
}

function shifted(matrix: Weight, shift: number): Weight {
  return mappedVector(matrix, matrix.columns, (values, index) => values[index] + shift);
}

export function normOf({ stages }: ModelSpec, weightName: string): NormSpec | null {
  if (!weightName.endsWith('norm.weight')) return null;
  return stagesOf(stages, 'norm').find(({ weights }) => weights[0] === weightName)?.settings ?? null;
}

/**
 * The offset that the candidate holds in its norm weights instead of in its settings: a correct way to store Gemma's
 * 1 + weight, and not to be taken for two faults that cancel.
 */
export async function foldedNormOffset(candidate: Network, source: Network): Promise<number> {
  const folded =
    (settingsOf(source.spec).finalNorm?.weightOffset ?? 0) - (settingsOf(candidate.spec).finalNorm?.weightOffset ?? 0);
  const [found, expected] = [candidate, source].map(({ weights }) => weights.get('final_norm.weight'));
  if (folded === 0 || !found || !expected || ![found, expected].every(({ stored }) => canDecode(stored.dtype))) {
    return 0;
  }
  const pair = { candidate: shifted(found, -folded), source: expected, siblings: [], offset: folded };
  return (await compareMatrix(pair, () => {})).finding ? 0 : folded;
}

async function onOneSide(matrix: Weight, side: 'candidate' | 'source'): Promise<Finding> {
  const tensor = matrix.stored.name;
  const base = { code: 'weight-mismatch', tensor, weight: matrix.name } as const;
  if (matrix.name.endsWith('.bias') && canDecode(matrix.stored.dtype) && (await isAllZeros(matrix))) {
    const message = `Only the ${side} has ${tensor}, which is all zeros and changes nothing. Nothing needs doing.`;
    return { ...base, severity: 'info', message };
  }
  if (side === 'candidate') {
    const message = `${tensor} is not in the source. Check that the source is the model that this was converted from.`;
    return { ...base, severity: 'error', message };
  }
  const message = `The source's ${tensor} was dropped. Convert again with a converter that knows this architecture.`;
  return { ...base, severity: 'error', message, pattern: 'dropped' };
}

async function isAllZeros(matrix: Weight): Promise<boolean> {
  for (const { firstRow, rowCount } of slabsOf(matrix.rows, matrix.columns)) {
    if ((await matrix.readRows(firstRow, rowCount)).some((value) => value !== 0)) return false;
  }
  return true;
}

function droppedHead(head: Weight | undefined): Finding {
  const tensor = head?.stored.name ?? HEAD_WEIGHT;
  const message = `The source's ${tensor} was dropped, and the embeddings serve in its place. Convert again with the head untied.`;
  return { code: 'weight-mismatch', severity: 'error', message, tensor, weight: HEAD_WEIGHT, pattern: 'dropped' };
}
