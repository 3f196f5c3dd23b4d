import { list } from '../../wording.ts';
import { settingsOf, type LayerSettings } from '../graph/read-settings.ts';
import { moduleRunnerOf } from '../modules/module-graph.ts';
import { stagesOf, type ModelSpec } from '../spec.ts';
import { badPatch } from './bad-patch.ts';
import type { LayerPatch, NetworkPatch } from './schema.ts';

interface Demand {
  isSet(patch: LayerPatch): unknown;
  isMet(layer: LayerSettings): unknown;
  problem(): string;
}

/** A key that addresses no stage would leave its user believing that it had been tried. */
export function requireAddressable(spec: ModelSpec, patch: NetworkPatch): void {
  requireKindOfGraph(spec, patch);
  const { layers, learnedPositions } = settingsOf(spec);
  const ofSingleLayers = Object.entries(patch.layers ?? {}).map(([layer, own]) => {
    if (Number(layer) < layers.length) return { own, targets: [layers[Number(layer)]] };
    throw badPatch(`it names layer ${layer}, but the layers are 0 to ${layers.length - 1}.`);
  });
  if (patch.pooling && stagesOf(spec.stages, 'pool').length === 0) {
    throw badPatch('it sets pooling, but this is no embedding model.');
  }
  if (patch.learnedPositions && !learnedPositions) {
    throw badPatch('it sets learnedPositions, but the model has no position table. Use rope.positions.');
  }
  const parts = [{ own: patch as LayerPatch, targets: layers }, ...ofSingleLayers];
  const normNames = new Set(parts.flatMap(({ own }) => Object.keys(own.norms ?? {})));
  for (const { isSet, isMet, problem } of demandsOf(spec, [...normNames])) {
    const setting = parts.filter(({ own }) => isSet(own));
    if (setting.length > 0 && !setting.some(({ targets }) => targets.some(isMet))) throw badPatch(problem());
  }
}

const ONLY_FOR_MODULES = ['config', 'inputs', 'pooling'];
const ALSO_FOR_MODULES = ['weights', 'stages', 'layers', 'prefill', 'decode', 'precision', 'tokenizer', 'eosTokenIds'];

function requireKindOfGraph(spec: ModelSpec, patch: NetworkPatch): void {
  const keys = [patch, ...Object.values(patch.layers ?? {})].flatMap((part) => Object.keys(part));
  const isOfModules = moduleRunnerOf(spec) !== null;
  const idle = keys.find((key) => !ALSO_FOR_MODULES.includes(key) && ONLY_FOR_MODULES.includes(key) !== isOfModules);
  if (idle && isOfModules) {
    throw badPatch(`it sets ${idle}, but Transformers runs this model. Use "config" and "weights".`);
  }
  if (idle) throw badPatch(`it sets ${idle}, which is for a model that Transformers runs.`);
}

function demandsOf(spec: ModelSpec, normNames: string[]): Demand[] {
  const norms = (): { role: string | null; layer: number | null }[] =>
    stagesOf(spec.stages, 'norm').filter(({ name }) => name !== 'final_norm');
  const whoLacksRope = settingsOf(spec).learnedPositions ? 'the model has learned positions and' : 'those layers have';
  return [
    {
      isSet: ({ rope, queryRope, keyRope }) => rope ?? queryRope ?? keyRope,
      isMet: ({ rope }) => rope,
      problem: () => `it sets rope, but ${whoLacksRope} no RoPE.`,
    },
    ...(['attention', 'convolution', 'recurrence', 'router', 'ffn'] as const).map((key): Demand => ({
      isSet: (patch) => patch[key],
      isMet: (layer) => layer[key],
      problem: () => `it sets ${key} in layers that have none.`,
    })),
    {
      isSet: ({ ffn }) => ffn?.limit !== undefined || ffn?.upOffset !== undefined,
      isMet: ({ router }) => router,
      problem: () => 'it sets ffn.limit or ffn.upOffset in layers that have no experts.',
    },
    ...normNames.map((name): Demand => ({
      isSet: (patch) => name !== 'all' && patch.norms?.[name] && !patch.norms[name].skip,
      isMet: (layer) => layer.norms[name] ?? norms().some((norm) => norm.layer === null && norm.role === name),
      problem: () =>
        `it sets norms.${name}, but the model has no such norm. It has ${list([...new Set(norms().map(({ role }) => `${role}`))])}.`,
    })),
  ];
}
