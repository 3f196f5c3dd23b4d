// The one walk over a graph's values. It frees each after its last reader, and takes a long sequence through the stages
// between two mixings of tokens a chunk at a time, so that a wide value, such as an FFN's inside, is never whole.
import { runsOf } from '../compute/arrays.ts';
import { BUDGET, rowsWithin } from '../memory-budget.ts';
import type { Operation } from '../model/graph/settings.ts';
import { isOverVocabulary } from '../model/graph/head.ts';
import type { StageOutline } from '../model/spec.ts';

/** Consecutive rows, `end` excluded. */
export interface RowRange {
  first: number;
  end: number;
}

/** `values` is [end - first, width]. */
export interface Rows extends RowRange {
  width: number;
  values: Float32Array;
}

export type ValueReader = (name: string, rows: RowRange) => Float32Array;

export interface RowStep {
  name: string;
  width: number;
  /** The names of the values that it reads. */
  inputs: readonly string[];
  /** The rows that it is to give. */
  rows: RowRange;
  /** Whether each of its rows follows from the same row of its inputs. */
  isByRow: boolean;
  run(read: ValueReader, rows: RowRange): Promise<Float32Array>;
}

interface PassOptions {
  /** The most that a chunk of one step's rows may take. */
  chunkBytes?: number;
  /** The values that no step makes. */
  given?: ReadonlyMap<string, Rows>;
  /** Whether to put a value together from its chunks, though no later step needs it whole. */
  wantsWhole?: (step: RowStep) => boolean;
  onWhole?: (step: RowStep, rows: Rows) => void;
}

export function rowsIn({ first, end, width, values }: Rows, wanted: RowRange): Float32Array {
  const isAll = wanted.first === first && wanted.end === end;
  return isAll ? values : values.subarray((wanted.first - first) * width, (wanted.end - first) * width);
}

/** Runs the steps in order. */
export async function runSteps(steps: readonly RowStep[], options: PassOptions = {}): Promise<void> {
  const { chunkBytes = BUDGET.chunk, given = [], wantsWhole, onWhole } = options;
  const held = new Map(given);
  const lastReader = new Map(steps.flatMap((step) => step.inputs.map((input) => [input, step] as const)));
  const freeInputs = (step: RowStep, from: Map<string, Rows>): void => {
    for (const input of step.inputs) if (lastReader.get(input) === step) from.delete(input);
  };
  const finish = (step: RowStep, rows: Rows): void => {
    if (lastReader.has(step.name)) held.set(step.name, rows);
    onWhole?.(step, rows);
  };

  async function runWhole(step: RowStep): Promise<void> {
    const values = await step.run((name, wanted) => rowsIn(held.get(name) as Rows, wanted), step.rows);
    freeInputs(step, held);
    finish(step, { ...step.rows, width: step.width, values });
  }

  async function runInChunks(group: RowStep[], chunkRows: number): Promise<void> {
    const [{ rows: all }] = group;
    const isReadLater = ({ name }: RowStep): boolean => !group.includes(lastReader.get(name) ?? group[0]);
    const wholes = new Map<RowStep, Rows>();
    for (const step of group.filter((one) => isReadLater(one) || wantsWhole?.(one))) {
      wholes.set(step, { ...all, width: step.width, values: new Float32Array((all.end - all.first) * step.width) });
    }
    for (let first = all.first; first < all.end; first += chunkRows) {
      const rows = { first, end: Math.min(first + chunkRows, all.end) };
      const chunk = new Map<string, Rows>();
      for (const step of group) {
        const values = await step.run(
          (name, wanted) => rowsIn(chunk.get(name) ?? (held.get(name) as Rows), wanted),
          rows,
        );
        freeInputs(step, chunk);
        if (lastReader.has(step.name)) chunk.set(step.name, { ...rows, width: step.width, values });
        wholes.get(step)?.values.set(values, (first - all.first) * step.width);
      }
    }
    for (const step of group) freeInputs(step, held);
    for (const [step, rows] of wholes) finish(step, rows);
  }

  for (const group of runsOf(steps, canShareChunks)) {
    const [{ rows, isByRow }] = group;
    const rowCount = rows.end - rows.first;
    const chunks = Math.ceil(rowCount / rowsWithin(chunkBytes, Math.max(...group.map(({ width }) => width))));
    if (isByRow && chunks > 1) await runInChunks(group, Math.ceil(rowCount / chunks));
    else for (const step of group) await runWhole(step);
  }
}

function canShareChunks(one: RowStep, other: RowStep): boolean {
  return one.isByRow && other.isByRow && one.rows.first === other.rows.first && one.rows.end === other.rows.end;
}

/** A router is not among them, since a replay gives it its choices by the row's number. */
const BY_ROW: readonly Operation[] = [
  'embed',
  'norm',
  'linear',
  'rope',
  'activation',
  'sum',
  'softcap',
  'scale',
  'select',
  'experts',
  'copy',
];

/** Whether a patch edits the stage's values, which may move them between tokens. One that only rewires it does not. */
export function editsValues({ faults }: StageOutline): boolean {
  const { reads = [], ...others } = faults?.mistakes ?? {};
  return reads.some(Boolean) || Object.values(others).some(Boolean);
}

export function isByRow(stage: StageOutline): boolean {
  return BY_ROW.includes(stage.operation) && !editsValues(stage);
}

/** The width of the widest value that a pass, or a replay of the stages that `isRecorded`, holds for all tokens at once. */
export function widestWhole(stages: readonly StageOutline[], isRecorded: (stage: StageOutline) => boolean): number {
  const body = stages.filter(({ name }) => !isOverVocabulary(name));
  const groups = runsOf(body, (one, next) => isByRow(one) && isByRow(next));
  const readAcross = new Set(
    groups.flatMap((group) =>
      group.flatMap(({ inputs }) => inputs).filter((input) => !group.some(({ name }) => name === input)),
    ),
  );
  const whole = body.filter((stage) => readAcross.has(stage.name) || !isByRow(stage) || isRecorded(stage));
  return whole.reduce((widest, { width }) => Math.max(widest, width), 1);
}
