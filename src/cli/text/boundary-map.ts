import { cellOf } from '../../core/diagnosis/labels.ts';
import type { DiagnosisResult, StageResult, StageStatus } from '../../core/diagnosis/result.ts';
import { headingOf, isBoundary, layerColumns } from '../../core/trace/boundaries.ts';
import { ranges } from '../../core/wording.ts';
import { labelled } from './wrap.ts';

const MARKS: Record<StageStatus, string> = {
  match: '.',
  unverified: 'o',
  diverged: 'x',
  'faulty-probe': '?',
  inherited: '~',
  'not-recorded': '-',
};

/** Layers by boundaries. Layers that look the same share a row. */
export function mapLines({ stages, firstDivergence: first }: DiagnosisResult): string[] {
  if (stages.every(({ status }) => status === 'match' || status === 'not-recorded')) return [];
  const firstStep = first && cellOf(first);
  const markOf = (stage: StageResult | undefined): string => {
    if (!stage) return ' ';
    return stage.step === firstStep && stage.layer === first?.layer ? 'X' : MARKS[stage.status];
  };
  const boundaries = stages.filter(({ step }) => isBoundary(step));
  const columns = layerColumns(boundaries);
  const headings = columns.map(headingOf);
  const rows: { layers: number[]; marks: string }[] = [];
  for (const [layer, own] of Map.groupBy(boundaries, (stage) => stage.layer)) {
    if (layer === null) continue;
    const cells = columns.map((boundary) => markOf(own.find(({ step }) => step === boundary)));
    const marks = cells
      .map((mark, column) => mark.padEnd(headings[column].length + 2))
      .join('')
      .trimEnd();
    if (rows.at(-1)?.marks === marks) rows[rows.length - 1].layers.push(layer);
    else rows.push({ layers: [layer], marks });
  }
  const outside = boundaries.filter(({ layer }) => layer === null).map((stage) => `${stage.name} ${markOf(stage)}`);
  return [
    ...labelled('Layer', headings.join('  ')),
    ...rows.flatMap(({ layers, marks }) => labelled(ranges(layers), marks)),
    ...labelled(
      '',
      outside.join('   '),
      'X first wrong   x wrong   . right   o unverified   ? bad capture   ~ inherited   - not recorded',
    ),
  ];
}
