import { leaves, mergePatch, sameJson, valueAt, type JsonObject } from '../../formats/json.ts';
import { hasTiedHead } from '../../model/graph/head.ts';
import { settingsOf } from '../../model/graph/read-settings.ts';
import type { NormSpec } from '../../model/graph/settings.ts';
import type { Model, Network } from '../../model/model.ts';
import { applyModelPatch, type ModelOpener } from '../../model/patch/apply-patch.ts';
import { matchingNames } from '../../model/patch/patch-weights.ts';
import type { ModelPatch, NetworkPatch } from '../../model/patch/schema.ts';

/** A candidate that we run ourselves, and so can fix. */
export interface Fixable {
  /** As its files have it. */
  model: Model;
  /** The `model` key of its runtime config. */
  patch: ModelPatch;
  /** How a patch names the reference. Null where that is a trace, which has nothing to take. */
  referencePath: string | null;
  mismatched: ReadonlySet<string>;
  openModel: ModelOpener;
}

/** What a setting is, wherever it is made: "epsilon" in any norm, layer or phase. A scaling is one setting. */
function settingOf(keys: string[]): string {
  const path = keys.join('.');
  if (keys.includes('stages')) return 'stages';
  if (/(^|\.)weights\./.test(path)) return 'weights';
  return /scaling|positions|learnedPositions|logitFill|precision|cache/.exec(path)?.[0] ?? keys[keys.length - 1];
}

function nest(keys: readonly string[], value: unknown): JsonObject {
  return keys.reduceRight((inner, key) => ({ [key]: inner }), value) as JsonObject;
}

/** Joins merge patches, keeping their nulls. */
function joinPatches(patches: readonly unknown[]): JsonObject {
  const NULL = '\0null';
  const marked = patches.map((patch) => JSON.parse(JSON.stringify(patch, (_, value) => value ?? NULL)) as unknown);
  const merged = marked.reduce(mergePatch, {});
  return JSON.parse(JSON.stringify(merged), (_, value) => (value === NULL ? null : value)) as JsonObject;
}

/** A model's settings, as a patch would spell them for each layer. A norm of `other` that it lacks is skipped. */
function spelledOut({ spec }: Network, other: Network): { outside: JsonObject; layers: JsonObject[] } {
  const norm = (settings?: NormSpec | null): JsonObject => (settings ? { ...settings, skip: false } : { skip: true });
  const { layers, logitSoftcap, finalNorm, ...outside } = settingsOf(spec);
  const normNames = (layer: number): string[] =>
    Object.keys({ ...layers[layer].norms, ...settingsOf(other.spec).layers[layer]?.norms });
  return {
    outside: {
      ...outside,
      tiedHead: hasTiedHead(spec),
      logitSoftcap: logitSoftcap ?? 'none',
      finalNorm: norm(finalNorm),
    },
    layers: layers.map(({ norms, attention, ffn, ...blocks }, layer) => ({
      ...blocks,
      ffn: ffn && { ...ffn, limit: ffn.limit ?? 'none' },
      norms: Object.fromEntries(normNames(layer).map((name) => [name, norm(norms[name])])),
      attention: attention && {
        ...attention,
        window: attention.window ?? 'none',
        softcap: attention.softcap ?? 'none',
      },
    })),
  };
}

/** The keys of each of `settings` that the two differ in. */
function differingKeys(actual: unknown, right: unknown, settings: ReadonlySet<string>): string[][] {
  const whole = leaves(right).flatMap(({ keys }) => {
    const setting = settingOf(keys);
    return settings.has(setting) ? [keys.slice(0, keys.indexOf(setting) + 1)] : [];
  });
  return whole.filter(
    (keys) => valueAt(actual, keys) !== undefined && !sameJson(valueAt(actual, keys), valueAt(right, keys)),
  );
}

/** Gives the candidate the reference's value of each of `settings`: for all layers at once where they share it. */
function rightSettings(candidate: Network, reference: Network, settings: ReadonlySet<string>): JsonObject[] {
  const [actual, right] = [spelledOut(candidate, reference), spelledOut(reference, candidate)];
  const outside = differingKeys(actual.outside, right.outside, settings);
  const inLayers = right.layers.flatMap((layer, index) =>
    differingKeys(actual.layers[index], layer, settings).map((keys) => {
      const value = valueAt(layer, keys);
      const isShared = right.layers.every((other) => sameJson(valueAt(other, keys), value));
      return nest(isShared ? keys : ['layers', String(index), ...keys], value);
    }),
  );
  return [...outside.map((keys) => nest(keys, valueAt(right.outside, keys))), ...inLayers];
}

/**
 * What to merge into the candidate's runtime patch to take a mistake out of it: first whatever that patch set to bring
 * it about, then whatever its files have wrong. Null where neither holds the mistake, as with a broken kernel.
 */
export async function fixingPatch(
  mistake: ModelPatch,
  undo: NetworkPatch,
  reference: Model,
  candidate: Fixable,
): Promise<JsonObject | null> {
  const settings = new Set(leaves(mistake).map(({ keys }) => settingOf(keys)));
  const wrongWeights = weightsNamedIn(mistake, reference);
  const planted = leaves(candidate.patch).flatMap(({ keys }) => {
    const setting = settingOf(keys);
    if (!settings.has(setting)) return [];
    const end = keys.indexOf(setting) + (setting === 'weights' ? 2 : 1);
    const isOtherWeight =
      setting === 'weights' && !namesOf(keys[end - 1], reference).some((name) => wrongWeights.has(name));
    return isOtherWeight ? [] : [keys.slice(0, end)];
  });
  const unplant = joinPatches(planted.map((keys) => nest(keys, null)));
  const unplanted = await applyModelPatch(
    candidate.model,
    mergePatch(candidate.patch, unplant) as ModelPatch,
    candidate.openModel,
  );

  // Putting the right value where the wrong one stood reads better than deleting it, where one value is right.
  const inPlace = planted.flatMap((keys) => {
    const values = spelledOut(reference, reference).layers.map((layer) => valueAt(layer, keys));
    const isPlain =
      typeof values[0] !== 'object' && values[0] !== undefined && values.every((value) => value === values[0]);
    return isPlain && keys.at(-1) !== 'skip' ? [nest(keys, values[0])] : [];
  });
  const inFiles = rightSettings(unplanted, reference, settings);
  const isInWeights = [...candidate.mismatched].some((name) => wrongWeights.has(name) || isOffsetNorm(name, settings));
  const fixedWeights = isInWeights
    ? [Object.keys(undo).length > 0 ? undo : takenFromReference(wrongWeights, candidate)]
    : [];
  const needsHead =
    settings.has('tiedHead') && !hasTiedHead(reference.spec) && !unplanted.weights.has('lm_head.weight');
  const head =
    needsHead && candidate.referencePath ? [{ weights: { 'lm_head.weight': { from: candidate.referencePath } } }] : [];

  const parts = [...(planted.length > 0 ? [unplant] : []), ...inPlace, ...inFiles, ...fixedWeights, ...head];
  const model = joinPatches(parts);
  return Object.keys(model).length > 0 ? { model } : null;
}

/** A wrong +1 may be folded into a file's norm weights. */
function isOffsetNorm(name: string, settings: ReadonlySet<string>): boolean {
  return settings.has('weightOffset') && name.endsWith('norm.weight');
}

function takenFromReference(names: ReadonlySet<string>, { mismatched, referencePath }: Fixable): NetworkPatch {
  if (referencePath === null) return {};
  const wrong = [...names].filter((name) => mismatched.has(name));
  return { weights: Object.fromEntries(wrong.map((name) => [name, { from: referencePath }])) };
}

function namesOf(pattern: string, { weights }: Model): string[] {
  return pattern.includes('*') ? matchingNames(pattern, weights) : [pattern];
}

function weightsNamedIn(patch: ModelPatch, model: Model): Set<string> {
  const patterns = [patch, patch.prefill, patch.decode].flatMap((part) => Object.keys(part?.weights ?? {}));
  return new Set(patterns.flatMap((pattern) => namesOf(pattern, model)));
}
