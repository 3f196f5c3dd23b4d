// Any weight of a suspected module: transposed, offset, scaled, swapped or lost.
import type { NetworkPatch, WeightTransform } from '../../../model/patch/schema.ts';
import type { Weight } from '../../../model/weight.ts';
import { formatSetting, list } from '../../../wording.ts';
import type { CauseText, TensorHypothesis, Site, TensorCause } from '../../search/hypothesis.ts';
import { biasMissing } from '../bias-missing.ts';
import { normOffset } from '../norm-offset.ts';
import { exchanging, patternOf, patternOfOneExpert, singlesAndGroups, transforming } from '../sites.ts';
import { weightCorrupt } from '../weight-corrupt.ts';
import { weightSwapped } from '../weight-swapped.ts';
import { weightTransposed } from '../weight-transposed.ts';

/** Of the experts, the first stands for all. */
function suspects({ suspects: stages }: Site): Weight[] {
  const byPattern = Map.groupBy(
    stages.flatMap(({ weights }) => weights),
    keyOf,
  );
  return [...byPattern.values()].map(([first]) => first);
}

function keyOf(weight: Weight): string {
  return /experts\.\d/.test(weight.name) ? patternOf(weight) : patternOfOneExpert(weight);
}

/** As the checkpoint has it, without the layer. */
function nameOf(weight: Weight): string {
  return weight.name.startsWith('layers.') ? keyOf(weight).replace('layers.*.', '') : weight.stored.name;
}

function changing(weights: Weight[], transform: WeightTransform): NetworkPatch {
  return transforming(weights, transform, keyOf);
}

const isBias = ({ name, rows }: Weight): boolean => rows === 1 && /bias$/.test(name);
const isNorm = (weight: Weight): boolean =>
  weight.rows === 1 && !isBias(weight) && /norm|(^|[._])ln([._\d]|$)/i.test(weight.stored.name);
const isMatrix = ({ stored: { shape } }: Weight): boolean => shape.length === 2 && !shape.includes(1);
/** A table is too large to be transposed whole, and nobody stores one that way. */
const isTable = ({ name }: Weight): boolean => name === 'embed_tokens.weight' || name === 'lm_head.weight';

/** A cause that tries each of some transforms on each weight of a kind; with `together`, on all of them too. */
function onEach(
  text: CauseText,
  form: {
    isKind(weight: Weight): boolean;
    together?: boolean;
    transforms(weight: Weight): WeightTransform[];
    undo?(transform: WeightTransform): WeightTransform;
    explain(names: string, transform: WeightTransform): string;
  },
): TensorCause {
  function propose(site: Site): TensorHypothesis[] {
    const weights = suspects(site).filter(form.isKind);
    const groups = form.together ? singlesAndGroups(weights) : weights.map((weight) => [weight]);
    return groups.flatMap((group) =>
      form.transforms(group[0]).map((transform) => ({
        patch: () => changing(group, transform),
        undo: form.undo && (() => changing(group, form.undo?.(transform) ?? {})),
        subjects: group.map(nameOf),
        explain: (_, names) => form.explain(names, transform),
      })),
    );
  }
  return { ...text, propose };
}

const offsets = {
  // The sum may have been stored in the checkpoint's own type.
  transforms: ({ stored: { dtype } }: Weight): WeightTransform[] =>
    [1, -1].flatMap((add): WeightTransform[] =>
      dtype === 'F16' || dtype === 'BF16' ? [{ add }, { add, round: dtype }] : [{ add }],
    ),
  undo: ({ add = 0 }: WeightTransform): WeightTransform => ({ add: -add }),
  explain: (names: string, { add }: WeightTransform): string => `The values of ${names} are offset by ${add}.`,
};

const inTheLoader = {
  inRuntime: 'The loader, where it reads this tensor.',
  inFiles: 'The converter, where it writes this tensor.',
};

const scaled: TensorCause = {
  id: 'weight-scale',
  ...inTheLoader,
  fix: 'Load the tensor as the source has it, and apply any factor that goes with it exactly once.',
  // Many mistakes change only a stage's size, and most have a better name.
  propose: (site) =>
    suspects(site)
      .filter((weight) => !isBias(weight))
      .map((weight) => ({
        lastResort: true,
        parameter: { low: 1 / 64, high: 64, logarithmic: true, correct: 1 },
        patch: (scale) => changing([weight], { scale }),
        undo: (scale) => changing([weight], { scale: 1 / scale }),
        explain: (scale) => `The values are as if ${nameOf(weight)} were multiplied by ${formatSetting(scale)}.`,
      })),
};

const swapped: TensorCause = {
  ...weightSwapped,
  propose(site) {
    const own = suspects(site).filter(({ name }) => name.startsWith('layers.'));
    const isTwin = (one: Weight, other: Weight): boolean =>
      one.name < other.name && one.stored.shape.join() === other.stored.shape.join() && isBias(one) === isBias(other);
    const pairs = own.flatMap((one) => own.filter((other) => isTwin(one, other)).map((other) => [one, other]));
    return pairs.map(([one, other]): TensorHypothesis => {
      const swap = (): NetworkPatch => exchanging([[one, other]], keyOf);
      return { patch: swap, undo: swap, explain: () => `${nameOf(one)} and ${nameOf(other)} are swapped.` };
    });
  },
};

const wrongInTheFile: TensorCause = {
  ...weightCorrupt,
  propose({ files, suspects: stages }) {
    const wrong = [...new Set(stages.flatMap(({ weights }) => weights))].filter(({ name }) =>
      files?.mismatched.has(name),
    );
    if (!files || wrong.length === 0) return [];
    const weights = Object.fromEntries(wrong.map(({ name }) => [name, { from: files.path }]));
    const explain = (): string =>
      `The file's ${list(wrong.map(nameOf))} is not the source's, and no known conversion mistake gives it.`;
    return [{ patch: () => ({ weights }), explain, lastResort: true, isLocal: true }];
  },
};

export const WEIGHT_CAUSES: TensorCause[] = [
  onEach(weightTransposed, {
    isKind: (weight) => isMatrix(weight) && !isTable(weight),
    transforms: ({ rows, columns }) =>
      rows === columns ? [{ transpose: true }] : [{ transpose: true }, { transpose: 'inverse' }],
    explain: (names) => `The weights of ${names} are used transposed.`,
  }),
  onEach(normOffset, { ...offsets, isKind: isNorm, together: true }),
  onEach(
    { id: 'weight-offset', ...inTheLoader, fix: 'Load the tensor as the source has it, and add any 1 exactly once.' },
    { ...offsets, isKind: (weight) => weight.rows === 1 && !isNorm(weight) && !isBias(weight) },
  ),
  onEach(biasMissing, {
    isKind: isBias,
    together: true,
    transforms: () => [{ scale: 0 }],
    explain: (names) => `The source has ${names}, and the candidate computes without.`,
  }),
  swapped,
  onEach(
    { id: 'weight-lost', ...inTheLoader, fix: 'Load the tensor, and apply it.' },
    {
      isKind: (weight) => !isBias(weight),
      transforms: ({ rows }) => (rows === 1 ? [{ scale: 0, add: 1 }, { scale: 0 }] : [{ scale: 0 }]),
      explain: (names, { add = 0 }) =>
        `The values are as if ${names} were all ${add}: it is lost, or its step is left out.`,
    },
  ),
  scaled,
  wrongInTheFile,
];
