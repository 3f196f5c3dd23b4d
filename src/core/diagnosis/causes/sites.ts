// What causes ask of a site.
import type { NormSpec, Operation, RopeSpec } from '../../model/graph/settings.ts';
import type { NetworkPatch, NormPatch, WeightTransform } from '../../model/patch/schema.ts';
import { stagesOf } from '../../model/spec.ts';
import { matricesOfExpert, type Weight } from '../../model/weight.ts';
import type { Stage } from '../../reference/stages.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import type { Site } from '../search/hypothesis.ts';
import { tensorOf } from './names.ts';

/** The suspects with this operation, as the reference now has them. */
export function suspectsOf<Of extends Operation>(site: Site, operation: Of): Extract<Stage, { operation: Of }>[] {
  const current = site.suspects.map(({ name }) => site.reference.stage(name));
  return stagesOf(current, operation);
}

/** The settings of the first such suspect. */
export function suspectedAttention(site: Site): Stage<'attention'>['settings'] | undefined {
  return suspectsOf(site, 'attention')[0]?.settings;
}

/** Not one that turns no values. */
export function suspectedRope(site: Site): RopeSpec | undefined {
  return suspectsOf(site, 'rope').find(({ settings }) => settings.rotaryDim > 0)?.settings;
}

export function suspectedRouter(site: Site): Stage<'router'> | undefined {
  return suspectsOf(site, 'router')[0];
}

/** The recording, where it holds whole rows that are the output of `stage` itself. */
export function recordedOutputOf(site: Site, stage: Stage): DenseRecording | null {
  const isCopied = site.stage.operation === 'copy' && site.stage.inputs[0] === stage.name;
  return site.recording.kind === 'dense' && (site.stage.name === stage.name || isCopied) ? site.recording : null;
}

/** What a suspect reads in the correct replay: [tokens, its input's width]. */
export async function inputOf(site: Site, { name }: Stage): Promise<Float32Array> {
  const [input] = await site.spanValues(
    ({ inputs }) => inputs[0],
    (stage) => stage.name === name,
  );
  return input;
}

/** Each item alone, then each group's members among them where there are several, then all. */
export function singlesAndGroups<Item>(items: Item[], groups: ((item: Item) => boolean)[] = []): Item[][] {
  const together = [...groups.map((isMember) => items.filter(isMember)), items].filter((group) => group.length > 1);
  const isFirstOfItsKind = (group: Item[], index: number): boolean =>
    index ===
    together.findIndex((other) => other.length === group.length && other.every((item) => group.includes(item)));
  return [...items.map((item) => [item]), ...together.filter(isFirstOfItsKind)];
}

/** Norms that may share a mistake. */
interface NormGroup {
  /** The first one's settings. */
  spec: NormSpec;
  subjects: string[];
  patch(settings: NormPatch): NetworkPatch;
}

function hasRole(...roles: string[]): (stage: Stage) => boolean {
  return ({ role }) => roles.includes(role ?? '');
}

export function normGroups(site: Site): NormGroup[] {
  const groups = singlesAndGroups(suspectsOf(site, 'norm'), [
    hasRole('q_norm', 'k_norm'),
    hasRole('post_attention_norm', 'post_ffn_norm'),
    hasRole('input_norm', 'ffn_norm'),
  ]).map((group): NormGroup => {
    const names = group.map(({ role }) => role as string);
    const others = names.filter((name) => name !== 'final_norm');
    const patch = (settings: NormPatch): NetworkPatch => ({
      ...(others.length < names.length && { finalNorm: settings }),
      ...(others.length > 0 && { norms: Object.fromEntries(others.map((name) => [name, settings])) }),
    });
    const subjects = group.map(({ weights: [weight] }, index) => (weight ? tensorOf(weight) : names[index]));
    return { spec: group[0].settings, subjects, patch };
  });
  // Over all the layers, "all" takes in the final norm as well.
  const reachesTheEnd = site.layer && site.stage.layer === null && groups.length > 0;
  const everyNorm = { ...groups[0], subjects: ['every norm'], patch: (all: NormPatch) => ({ norms: { all } }) };
  return reachesTheEnd ? [...groups, everyNorm] : groups;
}

/** A weight's name with * for its layer, and for its expert. */
export function patternOf(weight: Weight): string {
  return weight.name.replace(/\.\d+\./g, '.*.');
}

/** The same, with * for its layer alone. */
export function patternOfOneExpert(weight: Weight): string {
  return weight.name.replace(/^layers\.\d+\./, 'layers.*.');
}

export function transforming(weights: Weight[], transform: WeightTransform, naming = patternOf): NetworkPatch {
  return { weights: Object.fromEntries(weights.map((weight) => [naming(weight), transform])) };
}

/** Puts the second weight of each pair in the place of the first. */
export function using(pairs: Weight[][], naming = patternOf): NetworkPatch {
  return { weights: Object.fromEntries(pairs.map(([weight, used]) => [naming(weight), { use: naming(used) }])) };
}

export function exchanging(pairs: Weight[][], naming = patternOf): NetworkPatch {
  return using([...pairs, ...pairs.map((pair) => pair.toReversed())], naming);
}

/** Each weight of one module, beside the same of another. */
export function pairUp(own: Weight[], other: Weight[]): Weight[][] {
  return own.slice(0, other.length).map((weight, index) => [weight, other[index]]);
}

/** A matrix or a norm's weight, with any bias. */
export function withBias({ reference }: Site, weight: Weight): Weight[] {
  const bias = reference.weights.get(weight.name.replace(/weight$/, 'bias'));
  return bias ? [weight, bias] : [weight];
}

/** Each matrix of the suspects with any bias, and each of their other weights. The first expert stands for all. */
export function suspectedModules({ suspects }: Site): { stage: Stage; weights: Weight[] }[] {
  return suspects.flatMap((stage) => {
    const modules = stage.operation === 'experts' ? Object.values(matricesOfExpert(stage.weights, 0)) : [stage.weights];
    return modules.filter((weights) => weights.length > 0).map((weights) => ({ stage, weights }));
  });
}

export function suspectedWeights(site: Site): Weight[] {
  return [...new Set(suspectedModules(site).flatMap(({ weights }) => weights))];
}

export function suspectedMatrices(site: Site): Weight[] {
  const operations: Operation[] = ['linear', 'experts', 'convolution'];
  const products = suspectedModules(site).filter(({ stage }) => operations.includes(stage.operation));
  return products.map(({ weights }) => weights[0]);
}

export function isOneOf(...parts: string[]): (weight: Weight) => boolean {
  return ({ name }) => parts.some((part) => name.includes(`.${part}.`));
}

/** The weights that one fused tensor or one kernel often serves. */
export const FUSED_GROUPS = [isOneOf('q_proj', 'k_proj', 'v_proj'), isOneOf('gate_proj', 'up_proj')];
