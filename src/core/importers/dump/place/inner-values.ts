// Values that runtimes hold on the way, and that are no stage of ours. Known, they are not taken for a stage gone wrong.
import { joinRows, rowsOf } from '../../../compute/arrays.ts';
import { lookUpRow } from '../../../model/weight.ts';
import { activateFast } from '../../../reference/operations/activation.ts';
import type { Stage } from '../../../reference/stages.ts';

/** Those that can be computed once `stage` has been. No other stage reads them. */
export function innerValuesAfter(stage: Stage, stages: ReadonlyMap<string, Stage>): Stage[] {
  const prefix = stage.layer === null ? '' : `layers.${stage.layer}.`;
  const value = (name: string, inputs: string[], run: Stage['run'], width = stage.width): Stage => {
    return { ...stage, name: prefix + name, step: null, inputs, width, run };
  };
  const fused = (name: string, steps: string[]): Stage => {
    const inputs = steps.map((step) => prefix + step);
    const widths = inputs.map((input) => stages.get(input)?.width ?? 0);
    const total = widths.reduce((sum, width) => sum + width);
    return value(name, inputs, async (parts) => sideBySide(parts, widths), total);
  };
  const eachRow = (name: string, change: (row: Float32Array) => Float32Array): Stage =>
    value(name, [stage.name], async ([values]) => joinRows(rowsOf(values, stage.width).map(change)));

  const activation = stages.get(`${prefix}ffn_activation`);
  if (stage.step === 'v' && stage.operation === 'linear') return [fused('fused_qkv', ['q_proj', 'k_proj', 'v'])];
  if (stage.step === 'ffn_up' && activation?.operation === 'activation' && activation.inputs.length > 1) {
    const activate: Stage['run'] = async ([gate]) => activateFast(gate, activation.settings.activation, null);
    return [fused('fused_gate_up', ['ffn_gate', 'ffn_up']), value('activated_gate', [`${prefix}ffn_gate`], activate)];
  }
  if (stage.step === 'logits') {
    return [eachRow('log_probabilities', logSoftmax), eachRow('probabilities', (row) => logSoftmax(row).map(Math.exp))];
  }
  if (stage.operation !== 'embed' || stage.step !== 'embeddings') return [];
  const { scale, positions: learnedPositions } = stage.settings;
  if (scale === 1 && !learnedPositions) return [];
  const lookUp: Stage['run'] = async (_, { tokens }) =>
    joinRows(await Promise.all(tokens.map((token) => lookUpRow(stage.weights[0], token))));
  const positions: Stage['run'] = async ([sum, rows]) => sum.map((total, at) => total - rows[at] * scale);
  const ofPositions = value('position_embeddings', [stage.name, 'token_embeddings'], positions);
  return [value('token_embeddings', [], lookUp), ...(learnedPositions ? [ofPositions] : [])];
}

function sideBySide(parts: Float32Array[], widths: number[]): Float32Array {
  const tables = parts.map((part, index) => rowsOf(part, widths[index]));
  return joinRows(tables[0].flatMap((_, row) => tables.map((table) => table[row])));
}

function logSoftmax(row: Float32Array): Float32Array {
  const peak = row.reduce((most, value) => Math.max(most, value));
  const logSum = peak + Math.log(row.reduce((sum, value) => sum + Math.exp(value - peak), 0));
  return row.map((value) => value - logSum);
}
