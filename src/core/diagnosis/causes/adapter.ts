// Where the reference is a base with an adapter: the candidate has too much of that adapter, too little, or none.
import type { LoraSettings } from '../../formats/artifact.ts';
import { describeShare, KNOWN_SCALES, MISSING_REMEDY, SCALE_REMEDY, shareOf } from '../../model/lora/scales.ts';
import type { NetworkPatch } from '../../model/patch/schema.ts';
import type { Weight } from '../../model/weight.ts';
import type { TensorHypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { tensorOf } from './names.ts';
import { patternOf, singlesAndGroups } from './sites.ts';

/** One module that the adapter changes, with the suspected weights that come from it. */
interface Target {
  name: string;
  weights: Weight[];
  lora: LoraSettings | null;
}

function targetsAmong(weights: Iterable<Weight>): Target[] {
  const adapted = [...weights].filter(({ adapter }) => adapter);
  const byModule = Map.groupBy(adapted, ({ adapter }) => tensorOf(adapter?.change as Weight));
  return [...byModule].map(([name, group]) => ({ name, weights: group, lora: group[0].adapter?.lora ?? null }));
}

function suspectedTargets({ suspects }: Site): Target[] {
  return targetsAmong(suspects.flatMap(({ weights }) => weights));
}

function scaling<One extends Target>(targets: One[], share: (target: One) => number): NetworkPatch {
  const entries = targets.flatMap((target) =>
    target.weights.map((weight) => [patternOf(weight), { adapterShare: share(target) }]),
  );
  return { weights: Object.fromEntries(entries) };
}

const WHERE = {
  inRuntime: 'Where the runtime loads and applies the adapter.',
  inFiles: 'The step that merged the adapter.',
};

export const adapterMissing: TensorCause = {
  id: 'adapter-missing',
  ...WHERE,
  fix: MISSING_REMEDY,
  propose(site) {
    const targets = suspectedTargets(site);
    if (targets.length === 0) return [];
    const everyTarget = targetsAmong(site.reference.weights.values());
    const blocks = new Set(targets.map(({ name }) => name.split('.')[0]));
    const groups = singlesAndGroups(targets, [
      ({ weights }) => weights.some(({ name }) => site.files?.mismatched.has(name)),
      ({ lora }) => lora === null,
      ...[...blocks].map((block) => (target: Target) => target.name.startsWith(`${block}.`)),
    ]);
    return groups.map((group) => ({
      patch: () => scaling(group, () => 0),
      subjects: group.map(({ name }) => name),
      explain(_, subjects) {
        const isAll = everyTarget.every(({ name }) => subjects.includes(name));
        return isAll
          ? `The adapter is not applied, as at a scale of 0: it is left out of all that it changes (${subjects}).`
          : `The adapter is left out of ${subjects}.`;
      },
    }));
  },
};

type LoraTarget = Target & { lora: LoraSettings };

export const adapterScale: TensorCause = {
  id: 'adapter-scale',
  ...WHERE,
  fix: SCALE_REMEDY,
  propose(site) {
    const targets = suspectedTargets(site).filter((target): target is LoraTarget => target.lora !== null);
    if (targets.length === 0) return [];
    // Modules may differ in rank and alpha, so one wrong formula can give each another share.
    const byFormula = KNOWN_SCALES.filter((known) => targets.some(({ lora }) => shareOf(known, lora) !== 1)).map(
      (known) => merging(targets, (lora) => shareOf(known, lora)),
    );
    const parameter = { low: 1 / 64, high: 64, logarithmic: true, correct: 1 };
    const groups = singlesAndGroups(targets).toReversed();
    return [...byFormula, ...groups.map((group) => ({ ...merging(group, (_, fitted) => fitted), parameter }))];
  },
};

function merging(targets: LoraTarget[], share: (lora: LoraSettings, fitted: number) => number): TensorHypothesis {
  return {
    patch: (fitted) => scaling(targets, ({ lora }) => share(lora, fitted)),
    subjects: targets.map(({ name }) => name),
    explain(fitted, subjects) {
      const wrong = targets.filter(({ lora }) => share(lora, fitted) !== 1);
      const scales = new Set(wrong.map(({ lora }) => describeShare(lora, share(lora, fitted))));
      return `The adapter is merged into ${subjects} ${[...scales].join('; and ')}.`;
    },
  };
}
