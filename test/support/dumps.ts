import { zipSync } from 'fflate';
import type { DenseRecording, Trace } from '../../src/core/trace/trace.ts';
import { fileOf, npyBytes, type TestArray } from './arrays.ts';

export function npzOf(arrays: Record<string, TestArray>) {
  const files = Object.entries(arrays).map(([name, array]) => [`${name}.npy`, npyBytes(array)]);
  return fileOf('dump.npz', zipSync(Object.fromEntries(files), { level: 0 }));
}

/** By the user's name for each, the trace's steps that `names` covers, in the order of computing. `{N}` is the layer. */
export function stepsUnder(trace: Trace, names: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    ['tokens', ...trace.recordings.keys()].flatMap((step) => {
      const [, layer = '', boundary] = /^(?:layers\.(\d+)\.)?(.*)$/.exec(step)!;
      return boundary in names ? [[names[boundary].replace('{N}', layer), step]] : [];
    }),
  );
}

export function arraysOf({ tokens, recordings }: Trace, steps: Record<string, string>): Record<string, TestArray> {
  const arrayOf = (step: string) => {
    if (step === 'tokens') return { shape: [tokens!.length], data: Int32Array.from(tokens!) };
    const { rows, width, values } = recordings.get(step) as DenseRecording;
    return { shape: [rows.length, width], data: values };
  };
  return Object.fromEntries(Object.entries(steps).map(([name, step]) => [name, arrayOf(step)]));
}

/** Like no step of any model. */
export function noise(...shape: number[]): TestArray {
  return { shape, data: new Float32Array(shape.reduce((a, b) => a * b)).map((_, index) => Math.sin(index ** 2)) };
}

export const RESIDUAL_STREAM = { tokens: 'ids', embeddings: 'x0', layer_output: 'b{N}_res' };
