// A stage that runs twice, never, elsewhere, or on another value.
import { isOverVocabulary } from '../../../model/graph/head.ts';
import type { Operation } from '../../../model/graph/settings.ts';
import type { StageEdit, StageEdits } from '../../../model/patch/stage-schema.ts';
import type { Stage } from '../../../reference/stages.ts';
import { defineKind, inLayer, nameIn, readersOf, stageNamed, valuesBefore, withTwins } from './forms.ts';
import type { KindForm, GaugedSite } from './forms.ts';
import { operationLabel, subjectLabel, valueLabel } from './words.ts';

/** The operations that turn a value into another of its shape, and so can stand in many places. */
const MOVABLE: Operation[] = ['norm', 'rope', 'activation', 'scale'];
/** A form that leaves less than this share of the squared error is worth judging further on. */
const PROMISING = 0.3;

function isEditable({ name, operation }: Stage): boolean {
  return !isOverVocabulary(name) && operation !== 'router';
}

function keepsWidth(site: GaugedSite, stage: Stage): boolean {
  return isEditable(stage) && stage.inputs.length > 0 && stageNamed(site, stage.inputs[0]).width === stage.width;
}

function isMovable(stage: Stage): boolean {
  if (stage.operation === 'rope') return stage.settings.rotaryDim > 0;
  return MOVABLE.includes(stage.operation) && isEditable(stage);
}

function formOf(site: GaugedSite, stage: Stage, edit: StageEdit, says: KindForm['says']): KindForm {
  return { edits: { [nameIn(site, stage)]: edit }, subjects: [subjectLabel(site, stage)], says };
}

function repeats(site: GaugedSite, stage: Stage): KindForm[] {
  if (!keepsWidth(site, stage) || stage.operation === 'copy') return [];
  const name = nameIn(site, stage);
  const input = nameIn(site, { name: stage.inputs[0] });
  const twice = (label: string): string => `The values pass through ${label} twice.`;
  if (stage.operation === 'activation') return [formOf(site, stage, { reads: { [input]: { through: name } } }, twice)];
  if (stage.operation !== 'sum') return [formOf(site, stage, { again: input }, twice)];
  const branch = `The branch that ends in ${name} runs a second time, on its own result.`;
  const layer = 'The whole layer runs a second time, on its own output.';
  return [
    formOf(site, stage, { again: input }, () => branch),
    ...(stage.step === 'layer_output' ? [formOf(site, stage, { again: 'previous.layer_output' }, () => layer)] : []),
  ];
}

/** A norm or RoPE that also acts on a value which should have none. */
function extras(site: GaugedSite, stage: Stage): KindForm[] {
  if (!isEditable(stage) || readersOf(site, stage).some(({ operation }) => operation === 'copy')) return [];
  const others = site.gauge.graph.filter(
    (other) => other.layer === stage.layer && other.width === stage.width && other.name !== stage.name,
  );
  return others.filter(isMovable).map((other) => ({
    edits: { [nameIn(site, stage)]: { writes: { through: nameIn(site, other) } } },
    subjects: [valueLabel(site, stage)],
    says: (label) => `One operation too many: ${operationLabel(site, other)} is also applied to ${label}.`,
  }));
}

export const stageRepeated = defineKind(
  {
    id: 'stage-repeated',
    inRuntime: 'A fused kernel whose caller still does the same step, or a loop that runs once too often.',
    fix: 'Apply the operation once, to the values that the source applies it to.',
  },
  (site) => [...withTwins(site, (stage) => repeats(site, stage)), ...withTwins(site, (stage) => extras(site, stage))],
);

function skips(site: GaugedSite, stage: Stage): KindForm[] {
  const inputs = stage.inputs.map((name) => stageNamed(site, name));
  if (stage.operation === 'copy' || !keepsWidth(site, stage)) return [];
  const only = (kept: Stage): KindForm =>
    formOf(
      site,
      stage,
      { skip: true, ...(kept !== inputs[0] && { reads: { [nameIn(site, inputs[0])]: { from: nameIn(site, kept) } } }) },
      (label) => `The candidate skips ${label}, and passes ${valueLabel(site, kept)} on as it is.`,
    );
  if (stage.operation !== 'activation') return inputs.filter(({ width }) => width === stage.width).map(only);
  const name = nameIn(site, stage);
  const linear = formOf(site, stage, { skip: true }, () => `No activation function is applied in ${name}.`);
  const alone = inputs.slice(1).flatMap((factor) => {
    const [own, gate] = [nameIn(site, factor), nameIn(site, inputs[0])];
    return [
      formOf(site, stage, { writes: { take: { from: own } } }, () => `${own} is not multiplied by its gate, ${gate}.`),
      formOf(site, stage, { writes: { take: { from: gate }, through: name } }, () => `${name} leaves out ${own}.`),
    ];
  });
  return [linear, ...alone];
}

export const stageSkipped = defineKind(
  {
    id: 'stage-skipped',
    inRuntime: 'A graph copied from a family without this step, or a result that is computed and then not used.',
    fix: 'Run the step, and pass its result on.',
  },
  (site) => withTwins(site, (stage) => skips(site, stage)),
);

/** A move, with the stage that first computes otherwise than if only its other half were made. */
interface MoveForm extends KindForm {
  laterHalf: string;
}

function wrongOrder(earlier: string, later: string): string {
  return `The order is wrong: the candidate applies ${earlier} after ${later}, where the source does so before.`;
}

/** The stages of the layer that are computed from `stage`. */
function descendantsOf(site: GaugedSite, stage: Stage): Stage[] {
  const found = new Set([stage.name]);
  return site.gauge.graph.filter((other) => {
    const isBehind = other.layer === stage.layer && other.inputs.some((input) => found.has(input));
    if (isBehind) found.add(other.name);
    return isBehind;
  });
}

function movesOnward(site: GaugedSite, stage: Stage): MoveForm[] {
  if (!isMovable(stage)) return [];
  const name = nameIn(site, stage);
  const move = (passed: Stage, to: Stage, edit: StageEdit): MoveForm => {
    const where = passed === stage ? 'the product with the gate' : operationLabel(site, passed);
    const says = (label: string): string => wrongOrder(label, where);
    const edits =
      to === stage ? { [name]: { skip: true, ...edit } } : { [name]: { skip: true }, [nameIn(site, to)]: edit };
    return { ...formOf(site, stage, {}, says), edits, laterHalf: to.name };
  };
  const passable = descendantsOf(site, stage).filter((other) => other.width === stage.width && isEditable(other));
  return [
    ...(stage.inputs.length > 1 ? [move(stage, stage, { writes: { through: name } })] : []),
    ...passable.flatMap((passed) => [
      move(passed, passed, { writes: { through: name } }),
      // The recording may be taken between the two.
      ...readersOf(site, passed)
        .filter(({ operation }) => operation === 'attention')
        .map((reader) => move(passed, reader, { reads: { [nameIn(site, passed)]: { through: name } } })),
    ]),
  ];
}

/** What follows `stage` is done before it. */
function movesBack(site: GaugedSite, stage: Stage): MoveForm[] {
  if (!keepsWidth(site, stage) || stage.operation === 'copy' || stage.inputs.length > 1) return [];
  const followers = readersOf(site, stage).filter((next) => isMovable(next) && next.inputs[0] === stage.name);
  return followers.map((next) => {
    const edit = { reads: { [nameIn(site, { name: stage.inputs[0] })]: { through: nameIn(site, next) } } };
    const says = (label: string): string => wrongOrder(label, operationLabel(site, next));
    const form = formOf(site, stage, edit, says);
    return { ...form, edits: { ...form.edits, [nameIn(site, next)]: { skip: true } }, laterHalf: next.name };
  });
}

/** Until its second half has run, a move is a skip or a repeat. So one that ends further on must be seen there. */
async function moves(site: GaugedSite): Promise<KindForm[]> {
  const { gauge } = site;
  const { bench, name } = gauge.trial;
  const replayed = new Set(bench.replay.span(bench.reference, name).map((stage) => stage.name));
  const all = withTwins(site, (stage) => [...movesOnward(site, stage), ...movesBack(site, stage)], true) as MoveForm[];
  const forms: KindForm[] = [];
  for (const { laterHalf, ...form } of all) {
    if (replayed.has(laterHalf)) {
      forms.push(form);
    } else if (!forms.some(({ isSeenLater }) => isSeenLater)) {
      const patch = { stages: form.edits };
      const firstHalf: StageEdits = Object.fromEntries(
        Object.entries(form.edits).filter(([local]) => local !== nameIn(site, { name: laterHalf })),
      );
      if ((await gauge.effectOf(patch)).left > PROMISING) continue;
      if (await gauge.holdsLater(patch, { stages: firstHalf }, laterHalf)) forms.push({ ...form, isSeenLater: true });
    }
  }
  return forms;
}

export const stageMoved = defineKind(
  {
    id: 'stage-moved',
    inRuntime: 'The order of the calls, in a graph copied from a family that has them the other way round.',
    fix: "Run the two in the source's order.",
  },
  moves,
);

function otherInputs(site: GaugedSite, stage: Stage): KindForm[] {
  if (stage.name === 'logits' || stage.operation === 'copy') return [];
  const inputs = stage.inputs.map((name) => stageNamed(site, name));
  const fed = (pairs: [right: Stage, used: Stage][], what: string): KindForm => {
    const reads = Object.fromEntries(pairs.map(([right, used]) => [nameIn(site, right), { from: nameIn(site, used) }]));
    return formOf(site, stage, { reads }, (label) => `In ${label}, ${what}.`);
  };
  const singles = inputs.flatMap((right) => {
    const earlier = [(stage.layer ?? 0) - 1, 0].flatMap((layer) => inLayer(site, right, layer) ?? []);
    const others = new Set([...valuesBefore(site, stage, right.width), ...earlier]);
    others.delete(right);
    return [...others].map((used) => {
      const overwrites = used.inputs[0] === right.name ? ', as if that had been overwritten in place' : '';
      return fed(
        [[right, used]],
        `${valueLabel(site, used)} is read instead of ${valueLabel(site, right)}${overwrites}`,
      );
    });
  });
  const [first, second] = inputs.slice(-2);
  if (!second || stage.operation === 'sum') return singles;
  const both = `${valueLabel(site, first)} and ${valueLabel(site, second)}`;
  const inPlaceOfBoth = (one: Stage, other: Stage, what: string): KindForm => {
    const pairs: [Stage, Stage][] = [
      [first, one],
      [second, other],
    ];
    return fed(pairs, `${both} are ${what}`);
  };
  const ofLayers = [(stage.layer ?? 0) - 1, 0].flatMap((layer) => {
    const [one, other] = [first, second].map((right) => inLayer(site, right, layer));
    const whose = layer === (stage.layer ?? 0) - 1 ? 'the previous layer' : `layer ${layer}`;
    return one && other ? [inPlaceOfBoth(one, other, `those of ${whose}`)] : [];
  });
  const exchanged = first.width === second.width ? [inPlaceOfBoth(second, first, 'exchanged')] : [];
  return [...singles, ...exchanged, ...ofLayers];
}

function replacements(site: GaugedSite, stage: Stage): KindForm[] {
  if (!isEditable(stage) || !stage.step) return [];
  const previous = inLayer(site, stage, (stage.layer ?? 0) - 1);
  return [...valuesBefore(site, stage, stage.width), ...(previous ? [previous] : [])].map((other) => ({
    edits: { [nameIn(site, stage)]: { writes: { take: { from: nameIn(site, other) } } } },
    says: () => `What should be ${valueLabel(site, stage)} is a copy of ${valueLabel(site, other)}.`,
  }));
}

export const wrongInput = defineKind(
  {
    id: 'wrong-input',
    inRuntime: 'The arguments of that call, or a buffer that is used again while its value is still needed.',
    fix: 'Give the stage the value that the source gives it.',
  },
  (site) => [
    ...withTwins(site, (stage) => otherInputs(site, stage)),
    ...withTwins(site, (stage) => replacements(site, stage)),
  ],
);
