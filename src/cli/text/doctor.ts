import type { Dependency } from '../../core/runtime/dependencies.ts';
import { columnLines, paragraphs } from './layout.ts';

export function doctorText(result: { version: string; dataFolder: string; dependencies: Dependency[] }): string {
  const rows = result.dependencies.flatMap(({ title, status, detail, remedy, command = '' }) => [
    [title, status, detail],
    ...(remedy ? [['', '', `${remedy} ${command}`]] : []),
  ]);
  return paragraphs([`Faultline ${result.version}, with its data in ${result.dataFolder}`], columnLines(rows), [
    'Checking files, and diagnosing a model, a server or dumps of a known architecture, need none of these.',
  ]);
}
