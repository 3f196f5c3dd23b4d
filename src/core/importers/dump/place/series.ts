// What names say when they are read together: which tensors are one step in several layers, and in what order they came.

interface NamedTensor {
  name: string;
  width: number;
}

export interface Member<Tensor> {
  tensor: Tensor;
  /** The number in its name that may be its layer's. Null where it has none. */
  number: number | null;
}

const NUMBER = /\d+/g;
/** As in `012_layer1_attn`. */
const LEADING_COUNTER = /^\d+\D+(?=\d)/;
const LEAST_COUNTED = 4;

/** Tensors of one width whose names differ in one number only, each series ascending. A lone tensor is a series of one. */
export function findSeries<Tensor extends NamedTensor>(tensors: readonly Tensor[]): Member<Tensor>[][] {
  const isCounted = countersOf(tensors) !== null;
  const readings = tensors.map((tensor) => {
    const name = isCounted && LEADING_COUNTER.test(tensor.name) ? tensor.name.replace(/^\d+/, '') : tensor.name;
    return [...name.matchAll(NUMBER)].map(({ 0: digits, index }) => ({
      pattern: `${tensor.width} ${name.slice(0, index)}{N}${name.slice(index + digits.length)}`,
      number: Number(digits),
    }));
  });
  const sharers = Map.groupBy(readings.flat(), ({ pattern }) => pattern);
  const sizeOf = (pattern: string): number => sharers.get(pattern)?.length ?? 0;
  // Of several numbers, as in `l0_ln1`, the layer's is the one that varies most; `ln1` and `ln2` alone are no series.
  const members = tensors.map((tensor, index) => {
    const possible = readings[index].filter(
      ({ pattern }) => !/(ln|norm|fc|w)_?\{N\}/.test(pattern) || sizeOf(pattern) > 2,
    );
    const [reading] = possible.toSorted((a, b) => sizeOf(b.pattern) - sizeOf(a.pattern));
    return { tensor, number: reading?.number ?? null, pattern: reading?.pattern ?? tensor.name };
  });
  return [...Map.groupBy(members, ({ pattern }) => pattern).values()].map((series) =>
    series.toSorted((a, b) => (a.number ?? 0) - (b.number ?? 0)),
  );
}

/** The tensors in the order in which they were saved. Null where that is lost. */
export function savedOrder<Tensor extends NamedTensor>(
  tensors: readonly Tensor[],
  keepsOrder: boolean,
): Tensor[] | null {
  const counters = countersOf(tensors);
  if (!counters) return keepsOrder ? [...tensors] : null;
  return [...counters].sort((a, b) => a[1] - b[1]).map(([tensor]) => tensor);
}

/** Where nearly every name begins with a number of its own, as `arr_7` and `007_q` do, those count the tensors. */
function countersOf<Tensor extends NamedTensor>(tensors: readonly Tensor[]): Map<Tensor, number> | null {
  const counted = tensors.flatMap((tensor) => {
    const digits = /\d+/.exec(tensor.name)?.[0];
    return digits === undefined ? [] : [[tensor, Number(digits)] as const];
  });
  const areDistinct = new Set(counted.map(([, counter]) => counter)).size === counted.length;
  return areDistinct && counted.length >= Math.max(LEAST_COUNTED, tensors.length - 1) ? new Map(counted) : null;
}
