import { requireWithinLimit } from '../../formats/limits.ts';
import type { Computation, StageSpec, Wiring } from '../spec.ts';
import type { Module, WeightLayout } from '../weights/layout.ts';
import type { ActivationSpec, ColumnRun, NormSpec } from './settings.ts';
import { stepName, type StepKind } from './steps.ts';

/** A stage's output, as later stages see it. */
export type Value = Pick<Wiring, 'name' | 'width' | 'headDim'>;

/** A step that traces can record, or the name of a stage that they cannot. */
export type Label = StepKind | string;

/** Adds the stages that turn `input` into the result. `stream` is the residual stream that `input` was normed from. */
export type Block = (graph: GraphBuilder, input: Value, stream: Value) => Value;

export interface Matrix extends Module {
  rows: number;
  isBiased?: boolean;
  /** Where its outputs are heads. */
  headDim?: number;
}

/** Without `width` and `headDim`, a stage has those of its first input. */
type Details = Partial<Pick<StageSpec, 'width' | 'headDim' | 'role' | 'weights'>>;

/** Adds stages to one layer of a graph, or outside the layers, and notes the weights that they need. */
export class GraphBuilder {
  readonly layer: number | null;
  readonly stages: Map<string, StageSpec>;
  readonly layout: Map<string, WeightLayout>;

  constructor(layer: number | null = null, whole?: GraphBuilder) {
    this.layer = layer;
    this.stages = whole?.stages ?? new Map();
    this.layout = whole?.layout ?? new Map();
  }

  /** A stage that has been added already. */
  find(label: Label, layer: number | null): Value {
    return this.stages.get(stepName(typeof label === 'string' ? label : label.name, layer)) as Value;
  }

  add(label: Label, computation: Computation, inputs: Value[], details: Details = {}): Value {
    const step = typeof label === 'string' ? null : label.name;
    const stage: StageSpec = {
      name: stepName(step ?? (label as string), this.layer),
      step,
      layer: this.layer,
      role: null,
      width: inputs[0]?.width,
      headDim: inputs[0]?.headDim ?? null,
      inputs: inputs.map(({ name }) => name),
      weights: [],
      ...computation,
      ...details,
    };
    this.stages.set(stage.name, stage);
    return stage;
  }

  /** Gives the weight's name. `shape` is [out, in] or [size]. */
  weight(module: Module, kind: WeightLayout['kind'], shape: number[], more: Partial<WeightLayout> = {}): string {
    const path = more.expert ? module.name.replace('*', String(more.expert.index)) : module.name;
    const name = stepName(`${path}.${kind}`, this.layer);
    this.layout.set(name, { module, kind, layer: this.layer, shape, ...more });
    requireWithinLimit('tensorCount', this.layout.size, 'The number of weights that the settings call for');
    return name;
  }

  linear(label: Label, input: Value, matrix: Matrix): Value {
    const { name, rows, isBiased = false, headDim = null } = matrix;
    const weights = [
      this.weight(matrix, 'weight', [rows, input.width]),
      this.weight(matrix, 'bias', [rows], { isOptional: !isBiased }),
    ];
    return this.add(label, { operation: 'linear', settings: null }, [input], {
      role: name,
      width: rows,
      headDim,
      weights,
    });
  }

  /** activation(gate) * values. */
  gate(label: Label, activation: ActivationSpec['activation'], gate: Value, values: Value): Value {
    return this.add(label, { operation: 'activation', settings: { activation } }, [gate, values], {
      headDim: values.headDim,
    });
  }

  sum(label: Label, first: Value, second: Value): Value {
    return this.add(label, { operation: 'sum', settings: { scale: 1 } }, [first, second]);
  }

  /** `repeats` groups side by side, each with a run of columns from every input. Several runs make a group a head. */
  select(label: Label, repeats: number, parts: [input: Value, run: ColumnRun][]): Value {
    const runs = parts.map(([, run]) => run);
    const size = runs.reduce((sum, run) => sum + run.size, 0);
    const details = { width: repeats * size, headDim: runs.length > 1 ? size : null };
    return this.add(
      label,
      { operation: 'select', settings: { repeats, runs } },
      parts.map(([input]) => input),
      details,
    );
  }

  /** Over each run of `size` values. With no `norm`, the input passes through. */
  norm(label: Label, input: Value, norm: NormSpec | null, module: Module, size = input.width): Value {
    if (!norm) {
      return typeof label === 'string' ? input : this.add(label, { operation: 'copy', settings: null }, [input]);
    }
    const weights = [this.weight(module, 'weight', [size], { normOffset: norm.weightOffset })];
    if (norm.kind === 'layer') weights.push(this.weight(module, 'bias', [size]));
    return this.add(label, { operation: 'norm', settings: norm }, [input], { role: module.name, weights });
  }
}
