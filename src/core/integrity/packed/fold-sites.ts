// AWQ and SmoothQuant multiply each column of some matrices by a scale, and divide what makes their input by the same.
// These are the places where that leaves the model's output as it was.
import type { ModelSpec, StageSpec } from '../../model/spec.ts';
import type { Weights } from '../../model/weight.ts';

export interface FoldSite {
  /** A norm's weight, or a matrix whose last rows make the input. Any bias is divided with it. */
  giver: string;
  /** What a norm may add to its weight as it runs. */
  offsets: number[];
  /** Sets of matrices that read the input. A set takes the scales whole, or not at all. */
  takers: string[][];
}

/** The input whose scale passes through to the output: attention's values, and what a gate multiplies. */
const FACTOR_INPUT: Partial<Record<StageSpec['operation'], number>> = { attention: 2, activation: 1 };

/** Norms come first. */
export function foldSitesOfGraph({ stages }: ModelSpec): FoldSite[] {
  const edges = stages.flatMap((reader) => reader.inputs.map((input) => ({ input, reader })));
  const byInput = Map.groupBy(edges, ({ input }) => input);
  const readersOf = ({ name }: StageSpec): StageSpec[] =>
    (byInput.get(name) ?? []).flatMap(({ reader }) => (reader.operation === 'copy' ? readersOf(reader) : [reader]));

  /** The matrices that read a stage's output, each value as a factor of its own. Null if anything else reads it. */
  function takersOf(stage: StageSpec): string[] | null {
    const takers = readersOf(stage).map((reader) => {
      if (reader.operation === 'linear') return reader.weights.slice(0, 1);
      if (reader.operation === 'experts') return reader.weights.filter((name) => /(gate|up)_proj\.weight$/.test(name));
      const isFactor =
        reader.inputs.indexOf(stage.name) === FACTOR_INPUT[reader.operation] && reader.width === stage.width;
      return isFactor ? takersOf(reader) : null;
    });
    return takers.length > 0 && takers.every((each) => each !== null) ? takers.flat() : null;
  }

  const inLayers = stages.filter(({ layer, weights }) => layer !== null && weights.length > 0);
  const sitesAt = (stage: StageSpec, offset: number): FoldSite[] => {
    const takers = takersOf(stage);
    return takers ? [{ giver: stage.weights[0], offsets: [offset], takers: [takers] }] : [];
  };
  return [
    ...inLayers.flatMap((stage) => (stage.operation === 'norm' ? sitesAt(stage, stage.settings.weightOffset) : [])),
    ...inLayers.flatMap((stage) => (stage.operation === 'linear' ? sitesAt(stage, 0) : sitesInExperts(stage))),
  ];
}

function sitesInExperts(stage: StageSpec): FoldSite[] {
  if (stage.operation !== 'experts' || stage.settings.limit !== null || stage.settings.upOffset !== 0) return [];
  const ups = stage.weights.filter((name) => name.endsWith('.up_proj.weight'));
  return ups.map((giver) => ({ giver, offsets: [0], takers: [[giver.replace('up_proj', 'down_proj')]] }));
}

const OUTPUT_MATRIX =
  /\.(o_proj|out_proj|dense|down_proj|c_proj|fc2|fc_out|wo|w2|dense_4h_to_h|output_linear)\.weight$/;
/** By the last part of a matrix's name: that of the sibling which reads its last rows. */
const READERS = new Map([
  ['v_proj', ['o_proj', 'out_proj']],
  ['qkv_proj', ['o_proj']],
  ['up_proj', ['down_proj']],
  ['gate_up_proj', ['down_proj']],
  ['w3', ['w2']],
]);

/** Without a graph, the names must tell: each part of a layer, such as `self_attn`, reads one norm with all its inputs. */
export function foldSitesOfNames(weights: Weights): FoldSite[] {
  const placed = [...weights].flatMap(([name, { rows, columns }]) => {
    const [, layer, part] = /^(.*?\.\d+\.)([^.]+)\.(?:.*\.)?weight$/.exec(name) ?? [];
    return layer ? [{ name, layer, part, isVector: rows === 1, columns }] : [];
  });
  const ofNorms = [...Map.groupBy(placed, ({ layer }) => layer).values()].flatMap((inLayer) => {
    const inputs = inLayer.filter(({ name, isVector }) => !isVector && !OUTPUT_MATRIX.test(name));
    return inLayer
      .filter(({ isVector }) => isVector)
      .map(({ name: giver, columns }): FoldSite => {
        const wide = inputs.filter((matrix) => matrix.columns === columns);
        const parts = [...Map.groupBy(wide, ({ part }) => part).values()];
        return { giver, offsets: [0, 1], takers: parts.map((matrices) => matrices.map(({ name }) => name)) };
      });
  });
  const ofMatrices = placed.flatMap(({ name: giver }): FoldSite[] => {
    const own = giver.split('.').at(-2) as string;
    const readers = (READERS.get(own) ?? []).map((reader) => giver.replace(`.${own}.weight`, `.${reader}.weight`));
    const takers = readers.filter((name) => weights.has(name));
    return takers.length > 0 ? [{ giver, offsets: [0], takers: [takers] }] : [];
  });
  return [...ofNorms, ...ofMatrices];
}
