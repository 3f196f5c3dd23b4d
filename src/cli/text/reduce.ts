import { describeReduction, type ReduceResult } from '../../core/reduce/request.ts';
import { formatBytes } from '../../core/wording.ts';
import { paragraphs } from './layout.ts';

export function reduceText(result: ReduceResult): string {
  const width = Math.max(...result.files.map(({ name }) => name.length));
  const files = result.files.map(({ name, bytes }) => `  ${name.padEnd(width)}  ${formatBytes(bytes)}`);
  return paragraphs([`Wrote ${result.out}:`, ...files], describeReduction(result));
}
