// What causes ask of a site.
import type { NormSpec, Operation, RopeSpec } from '../../model/graph/settings.ts';
import type { NetworkPatch, NormPatch, WeightTransform } from '../../model/patch/schema.ts';
import { stagesOf } from '../../model/spec.ts';
import { matricesOfExpert, type Weight } from '../../model/weight.ts';
import type { Stage } from '../../reference/stages.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import { list } from '../../wording.ts';
import type { Site } from '../search/hypothesis.ts';

/** The suspects with this operation, as the reference now has them. */
export function suspectsOf<Of extends Operation>(site: Site, operation: Of): Extract<Stage, { operation: Of }>[] {
  const current = site.suspects.map(({ name }) => site.reference.stage(name));
  return stagesOf(current, operation);
}

/** The settings of the first such suspect. */
export function suspectedAttention(site: Site): Stage<'attention'>['settings'] | undefined {
  return suspectsOf(site, 'attention')[0]?.settings;
}

export function suspectedRope(site: Site): RopeSpec | undefined {
  return suspectsOf(site, 'rope')[0]?.settings;
}

/** The recording, where it holds whole rows that are the output of `stage` itself. */
export function outputOf(site: Site, stage: Stage): DenseRecording | null {
  const isCopied = site.stage.operation === 'copy' && site.stage.inputs[0] === stage.name;
  return site.recording.kind === 'dense' && (site.stage.name === stage.name || isCopied) ? site.recording : null;
}

/** What a suspect reads in the sound replay: [tokens, its input's width]. */
export async function inputOf(site: Site, { name }: Stage): Promise<Float32Array> {
  const [values] = (await site.spanValues()).filter(({ stage }) => stage.name === name);
  return values.inputs[0];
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
    return { spec: group[0].settings, subjects: names, patch };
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

/** "q_proj", "k_proj.bias". */
export function shortNames(weights: Weight[]): string[] {
  return weights.map(({ name }) =>
    name
      .replace(/^layers\.\d+\./, '')
      .replace(/\.\d+\./, '.*.')
      .replace(/\.weight$/, ''),
  );
}

export function labelOf(weights: Weight[]): string {
  return list(shortNames(weights));
}

export function transforming(weights: Weight[], transform: WeightTransform): NetworkPatch {
  return { weights: Object.fromEntries(weights.map((weight) => [patternOf(weight), transform])) };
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
  const products = suspectedModules(site).filter(
    ({ stage }) => stage.operation === 'linear' || stage.operation === 'experts',
  );
  return products.map(({ weights }) => weights[0]);
}

export function isOneOf(...parts: string[]): (weight: Weight) => boolean {
  return ({ name }) => parts.some((part) => name.includes(`.${part}.`));
}

/** The weights that one fused tensor or one kernel often serves. */
export const FUSED_GROUPS = [isOneOf('q_proj', 'k_proj', 'v_proj'), isOneOf('gate_proj', 'up_proj')];
