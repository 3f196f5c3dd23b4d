// What causes ask of a site.
import type { NetworkPatch, NormPatch, WeightTransform } from '../../config/model-patch.ts';
import type { LayerNormName, NormSpec, RopeSpec } from '../../model/spec.ts';
import type { Weight } from '../../model/weight.ts';
import type { Stage, StageKind } from '../../reference/stages.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import { list } from '../../wording.ts';
import type { Site } from '../search/hypothesis.ts';

export function suspectsOf(site: Site, kind: StageKind): Stage[] {
  return site.suspects.filter((stage) => stage.kind === kind);
}

/** The layer's settings, where a stage of this kind is suspected. */
export function layerWith(site: Site, kind: StageKind): Site['layer'] {
  return suspectsOf(site, kind).length > 0 ? site.layer : null;
}

export function suspectedRope(site: Site): RopeSpec | null {
  return layerWith(site, 'rope')?.rope ?? null;
}

/** The recording, where it holds whole rows that are the output of `stage` itself. */
export function outputOf(site: Site, stage: Stage): DenseRecording | null {
  const isCopied = site.stage.kind === 'copy' && site.stage.inputs[0] === stage.name;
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

export function normGroups(site: Site): NormGroup[] {
  const specOf = ({ norm }: Stage): NormSpec | null | undefined =>
    norm === 'final_norm' ? site.reference.spec.finalNorm : site.layer?.norms[norm as LayerNormName];
  // A suspected norm is gone from a model that has been patched to skip it.
  const stages = suspectsOf(site, 'norm').filter(specOf);
  const groups = singlesAndGroups(stages, [
    ({ norm }) => norm === 'q_norm' || norm === 'k_norm',
    ({ norm }) => norm === 'post_attention_norm' || norm === 'post_ffn_norm',
    ({ norm }) => norm === 'input_norm' || norm === 'ffn_norm',
  ]).map((group): NormGroup => {
    const names = group.map((stage) => stage.norm as LayerNormName | 'final_norm');
    const patch = (settings: NormPatch): NetworkPatch =>
      site.layer ? { norms: Object.fromEntries(names.map((name) => [name, settings])) } : { finalNorm: settings };
    return { spec: specOf(group[0]) as NormSpec, subjects: names, patch };
  });
  // Over all the layers, "all" takes in the final norm as well.
  const reachesTheEnd = site.layer && site.stage.layer === null && groups.length > 0;
  const everyNorm = { ...groups[0], subjects: ['every norm'], patch: (all: NormPatch) => ({ norms: { all } }) };
  return reachesTheEnd ? [...groups, everyNorm] : groups;
}

/** A weight's name with * for its layer. */
export function patternOf(weight: Weight): string {
  return weight.name.replace(/^layers\.\d+\./, 'layers.*.');
}

/** "q_proj", "k_proj.bias". */
export function shortNames(weights: Weight[]): string[] {
  return weights.map(({ name }) => name.replace(/^layers\.\d+\./, '').replace(/\.weight$/, ''));
}

export function labelOf(weights: Weight[]): string {
  return list(shortNames(weights));
}

export function transforming(weights: Weight[], transform: WeightTransform): NetworkPatch {
  return { weights: Object.fromEntries(weights.map((weight) => [patternOf(weight), transform])) };
}

export function suspectedWeights(site: Site): Weight[] {
  return [...new Set(site.suspects.flatMap((stage) => stage.weights))];
}

export function suspectedMatrices(site: Site): Weight[] {
  return suspectsOf(site, 'linear').map((stage) => stage.weights[0]);
}

export function isOneOf(...parts: string[]): (weight: Weight) => boolean {
  return ({ name }) => parts.some((part) => name.includes(`.${part}.`));
}

/** The weights that one fused tensor or one kernel often serves. */
export const FUSED_GROUPS = [isOneOf('q_proj', 'k_proj', 'v_proj'), isOneOf('gate_proj', 'up_proj')];
