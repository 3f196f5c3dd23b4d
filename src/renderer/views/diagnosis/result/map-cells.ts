import { cellOf } from '../../../../core/diagnosis/labels.ts';
import type { DiagnosisResult, StageResult, StageStatus } from '../../../../core/diagnosis/result.ts';
import { layerColumns, type Boundary } from '../../../../core/trace/boundaries.ts';

export interface Cell {
  boundary: Boundary;
  layer: number | null;
  status: StageStatus;
  /** What the cell shows and opens: the worst of the boundary and its finer steps. Null for tokens and sampling. */
  stage: StageResult | null;
  isFirstDivergence: boolean;
}

/** A boundary of the layers has a cell for each layer, null where a layer lacks it; any other has one cell. */
interface MapRow {
  boundary: Boundary;
  cells: (Cell | null)[];
}

const WORST_FIRST: StageStatus[] = ['diverged', 'faulty-probe', 'inherited', 'unverified', 'match', 'not-recorded'];

export function mapRows(result: DiagnosisResult): { layers: number; rows: MapRow[] } {
  const { stages, firstDivergence } = result;
  const layers = stages.reduce((count, { layer }) => Math.max(count, (layer ?? -1) + 1), 0);
  const stagesAt = Map.groupBy(stages, (stage) => `${stage.layer} ${cellOf(stage)}`);

  function cell(boundary: Boundary, layer: number | null, status?: StageStatus): Cell | null {
    const [stage = null] = (stagesAt.get(`${layer} ${boundary}`) ?? []).toSorted(
      (a, b) =>
        WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status) ||
        Number(b.step === boundary) - Number(a.step === boundary),
    );
    const isFirstDivergence =
      !!firstDivergence && cellOf(firstDivergence) === boundary && firstDivergence.layer === layer;
    const shown = isFirstDivergence ? 'diverged' : (status ?? stage?.status);
    return shown ? { boundary, layer, status: shown, stage, isFirstDivergence } : null;
  }

  const single = (boundary: Boundary, status?: StageStatus): MapRow => ({
    boundary,
    cells: [cell(boundary, null, status)],
  });
  const samplingFailed = [...result.causes.filter((cause) => cause.confirmed), ...result.unexplained].some(
    ({ boundary }) => boundary === 'sampling',
  );
  // A cell stands where its last step does.
  const cellsInOrder = stages.map((stage) => ({ step: cellOf(stage), layer: stage.layer }));
  const rows = [
    single('tokens', result.tokens.status === 'not-compared' ? 'not-recorded' : result.tokens.status),
    single('embeddings'),
    ...layerColumns(cellsInOrder).map((boundary) => ({
      boundary,
      cells: Array.from({ length: layers }, (_, layer) => cell(boundary, layer)),
    })),
    single('final_norm'),
    single('logits'),
    single('sampling', samplingFailed ? 'diverged' : undefined),
  ];
  return { layers, rows: rows.filter(({ cells }) => cells.some(Boolean)) };
}
