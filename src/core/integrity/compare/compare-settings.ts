import type { Finding } from '../../formats/finding.ts';
import { settingsOf, type LayerSettings } from '../../model/graph/read-settings.ts';
import type { RopeSpec } from '../../model/graph/settings.ts';
import { ropeAmplitude, ropeFrequencies } from '../../model/rope.ts';
import type { ModelSpec } from '../../model/spec.ts';
import { list, numbered } from '../../wording.ts';
import { settingName } from './setting-names.ts';

/** GGUF stores settings as F32, and its RoPE divisors are computed in F32. */
const RELATIVE_TOLERANCE = 1e-5;

const REMEDY = "Set it to the source's value in the model's settings, or convert again.";

interface Change {
  setting: string;
  found: unknown;
  expected: unknown;
}

/**
 * Compares what the two compute, not how they spell it. `foldedOffset` is the part of each norm's offset that the
 * candidate holds in its weights. Whether the head is tied is left to the weights, which show whether it matters.
 */
export function compareSettings(candidate: ModelSpec, source: ModelSpec, foldedOffset = 0): Finding[] {
  const matters = ({ setting, found, expected }: Change): boolean =>
    !setting.endsWith('weightOffset') || Number(found) + foldedOffset !== expected;
  const findings = changes('', wholeModel(candidate), wholeModel(source))
    .filter(matters)
    .map((change) => mismatch(change, source, ''));

  const layersByChange = new Map<string, { change: Change; layers: number[] }>();
  const [foundLayers, expectedLayers] = [candidate, source].map((spec) => settingsOf(spec).layers);
  expectedLayers.slice(0, candidate.layerCount).forEach((expected, layer) => {
    for (const change of layerChanges(foundLayers[layer], expected, source.maxPositions).filter(matters)) {
      const key = JSON.stringify(change);
      layersByChange.set(key, { change, layers: [...(layersByChange.get(key)?.layers ?? []), layer] });
    }
  });
  for (const { change, layers } of layersByChange.values()) {
    const where = layers.length === source.layerCount ? 'every layer' : numbered('layer', layers);
    findings.push(mismatch(change, source, ` in ${where}`));
  }
  return [...findings, ...compareContext(candidate, source), ...compareStopTokens(candidate, source)];
}

function wholeModel(spec: ModelSpec): object {
  return { numLayers: spec.layerCount, hiddenSize: spec.hiddenSize, ...settingsOf(spec), layers: null };
}

function layerChanges(found: LayerSettings, expected: LayerSettings, maxPositions: number): Change[] {
  const comparable = ({ attention, ffn, ...blocks }: LayerSettings): object => {
    const { numHeads, numKvHeads, headDim, window = null, ...scores } = attention ?? {};
    const { size: intermediateSize, ...activation } = ffn ?? {};
    // A window as long as the context hides nothing.
    const masked = { ...scores, window: window !== null && window < maxPositions ? window : null };
    const sizes = { numHeads, numKvHeads, headDim, intermediateSize };
    return { ...sizes, ...blocks, rope: null, attention: attention && masked, ffn: ffn && activation };
  };
  return [...changes('', comparable(found), comparable(expected)), ...ropeChanges(found.rope, expected.rope)];
}

function ropeChanges(found: RopeSpec | null, expected: RopeSpec | null): Change[] {
  if (!found || !expected) return changes('rope', found, expected);
  const effect = (rope: RopeSpec): object => [
    ropeAmplitude(rope),
    ...ropeFrequencies(rope),
    ...ropeFrequencies(rope, Infinity),
  ];
  const isSame = (one: RopeSpec, other: RopeSpec): boolean => changes('', effect(one), effect(other)).length === 0;
  const layout = ({ pairing, rotaryDim, positions, temperature }: RopeSpec): object => ({
    pairing,
    rotaryDim,
    positions,
    temperature,
  });
  const all = changes('rope', layout(found), layout(expected));
  if (isSame(found, expected)) return all;

  all.push(...changes('rope.theta', found.theta, expected.theta));
  const { theta, rotaryDim } = expected;
  if (found.rotaryDim !== rotaryDim || isSame({ ...found, theta }, expected)) return all;
  if (found.scaling.type === expected.scaling.type && found.scaling.type !== 'divisors') {
    return [...all, ...changes('rope.scaling', found.scaling, expected.scaling)];
  }
  return [...all, { setting: 'rope.scaling', found: describeScaling(found), expected: describeScaling(expected) }];
}

function describeScaling({ scaling }: RopeSpec): string {
  if (scaling.type === 'none') return 'none';
  if (scaling.type === 'longrope') return `LongRoPE from ${scaling.originalMaxPositions} positions`;
  if (scaling.type !== 'divisors') return `${scaling.type} by ${scaling.factor}`;
  const total = scaling.divisors.reduce((sum, divisor) => sum + divisor, 0);
  return `a table of divisors with mean ${spell(total / scaling.divisors.length)}`;
}

function changes(setting: string, found: unknown, expected: unknown): Change[] {
  if (isObject(found) && isObject(expected)) {
    const keys = [...new Set([...Object.keys(found), ...Object.keys(expected)])];
    return keys.flatMap((key) => changes(setting ? `${setting}.${key}` : key, found[key], expected[key]));
  }
  const isClose =
    typeof found === 'number' &&
    typeof expected === 'number' &&
    !(Number.isInteger(found) && Number.isInteger(expected)) &&
    Math.abs(found - expected) <= RELATIVE_TOLERANCE * Math.abs(expected);
  return found === expected || isClose ? [] : [{ setting, found, expected }];
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

function spell(value: unknown): string {
  if (typeof value === 'number') return String(Number.isInteger(value) ? value : Number(value.toPrecision(6)));
  if (value === null || value === undefined) return 'absent';
  return isObject(value) ? 'present' : String(value);
}

function mismatch({ setting, found, expected }: Change, source: ModelSpec, where: string, remedy = REMEDY): Finding {
  const message = `${settingName(setting, source)} is ${spell(found)}${where}, but ${spell(expected)} in the source. ${remedy}`;
  return { code: 'setting-mismatch', severity: 'error', message, setting };
}

function compareContext(candidate: ModelSpec, source: ModelSpec): Finding[] {
  const remedy = `Keep prompts within ${Math.min(candidate.maxPositions, source.maxPositions)} tokens.`;
  return changes('maxPositions', candidate.maxPositions, source.maxPositions).map((change) => ({
    ...mismatch(change, source, '', remedy),
    severity: 'warning',
  }));
}

/** GGUF has room for only a few stop tokens, and runtimes add others by name: so only losing them all is an error. */
function compareStopTokens(candidate: ModelSpec, source: ModelSpec): Finding[] {
  const lost = source.eosTokenIds.filter((id) => !candidate.eosTokenIds.includes(id));
  if (lost.length === 0) return [];
  const [found, expected] = [candidate, source].map((spec) => `[${spec.eosTokenIds.join(', ')}]`);
  const remedy = `Generation will run on past token ${list(lost.map(String))}: add it to the stop tokens.`;
  const finding = mismatch({ setting: 'eosTokenIds', found, expected }, source, '', remedy);
  return [{ ...finding, severity: lost.length === source.eosTokenIds.length ? 'error' : 'warning' }];
}
