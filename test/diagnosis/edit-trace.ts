import type { Trace, TraceMetadata } from '../../src/core/trace/trace.ts';
import { valuesOf } from '../support/diagnosis.ts';

/** Edits the values of one step in place. */
export function change(trace: Trace, name: string, edit: (value: number, index: number) => number) {
  valuesOf(trace, name).set(valuesOf(trace, name).map(edit));
  return trace;
}

export function claiming(trace: Trace, metadata: TraceMetadata): Trace {
  return { ...trace, metadata: { ...trace.metadata, ...metadata } };
}
