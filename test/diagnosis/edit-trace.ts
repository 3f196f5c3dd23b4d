import type { Trace, TraceMetadata } from '../../src/core/trace/trace.ts';
import { editedModel } from '../support/artifacts.ts';
import { valuesOf } from '../support/diagnosis.ts';

/** Edits the values of one step in place. */
export function change(trace: Trace, name: string, edit: (value: number, index: number) => number) {
  valuesOf(trace, name).set(valuesOf(trace, name).map(edit));
  return trace;
}

export function claiming(trace: Trace, metadata: TraceMetadata): Trace {
  return { ...trace, metadata: { ...trace.metadata, ...metadata } };
}

/** The tiny Llama with each matrix of its layers rounded to `bits`, in groups of 64 with one scale. `finer` get eight. */
export function quantizedLlama(bits: number, only = /layers.*proj/, finer?: RegExp) {
  return editedModel('llama', (tensors) => {
    for (const [name, { data }] of tensors) {
      for (let start = 0; only.test(name) && start < data.length; start += 64) {
        const group = data.subarray(start, start + 64);
        const step = Math.max(...group.map(Math.abs)) / (2 ** ((finer?.test(name) ? 8 : bits) - 1) - 1);
        group.set(group.map((value) => Math.round(value / step) * step));
      }
    }
  });
}
