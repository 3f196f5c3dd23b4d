// The comparison of a GGUF with its source, where Faultline has no family for them.
import type { GgufArtifact, SafetensorsArtifact } from '../../formats/artifact.ts';
import { openQuestion, type Finding } from '../../formats/finding.ts';
import { loadTokenizer } from '../../model/tokenizer/load-tokenizer.ts';
import type { Weight, Weights } from '../../model/weight.ts';
import type { Task } from '../../task.ts';
import { list, listSome } from '../../wording.ts';
import { compareTokenizersOf } from '../compare/compare-tokenizers.ts';
import { compareMatrices, type Comparison } from '../compare/compare-weights.ts';
import { differentModels, refuseRetrained, refuseUnrelated } from '../compare/same-model.ts';
import { isLookupTable, isTokenTable, mayBeLeftOut } from '../tensor-roles.ts';
import { UNCHANGED } from './conventions.ts';
import { pairSettings } from './pair-settings.ts';
import { pairTensors, type Pairing, type TensorPair } from './pair-tensors.ts';

interface PairedComparison extends Comparison {
  /** By the source's stored name: the GGUF's values in the source's form. */
  found: Map<string, Weight>;
  /** By the last part of a config's key: the GGUF's other value. */
  changedSettings: Map<string, number | boolean>;
}

/** `inPlace` are weights that the source computes with in place of its stored ones, by their stored names. */
export async function comparePairs(
  gguf: GgufArtifact,
  source: SafetensorsArtifact,
  task: Task,
  inPlace: Weights = new Map(),
): Promise<PairedComparison> {
  const { pairs, dropped, leftOver } = withTiedHead(await pairTensors(gguf, source, inPlace, task));
  const byName = new Map(pairs.map((pair) => [pair.source.name, pair]));
  const found = new Map(pairs.map(({ source, candidate }) => [source.name, candidate]));
  const expected = new Map([...pairs.map((pair) => pair.source), ...dropped].map((weight) => [weight.name, weight]));
  const names = { candidate: gguf.name, source: source.name };
  const isMatrix = ({ rows }: Weight): boolean => rows > 1;
  const hasLayers = pairs.some(({ source }) => isMatrix(source) && !isLookupTable(source.stored));
  if (!hasLayers && leftOver.source.some(isMatrix)) throw differentModels(names, 'no matrix of a layer is in both');
  await refuseUnrelated(found, expected, names);
  const comparison = await compareMatrices(found, expected, task, (pair) => {
    const { offset, isLogarithm } = (byName.get(pair.source.name) as TensorPair).convention;
    return { ...pair, offset, isLogarithm, isVocabulary: isLookupTable(pair.source.stored) };
  });
  refuseRetrained(comparison.weights, expected, names);

  const settings = pairSettings(gguf, source.config ?? {});
  const sides = [gguf, source].map((side) => ({ format: side.format, tokenizer: () => loadTokenizer(side) }));
  const tokenizers = await compareTokenizersOf(sides[0], sides[1], task);
  const otherSettings =
    settings.compared.length > 0 ? `Settings other than ${list(settings.compared)}` : 'The settings';
  return {
    weights: comparison.weights,
    findings: [
      ...settings.findings,
      ...comparison.findings,
      ...unpaired(leftOver),
      ...unexpected(pairs, gguf),
      ...tokenizers.findings,
    ],
    skipped: [
      ...comparison.skipped,
      ...tokenizers.skipped,
      ...assumptions(pairs),
      `${otherSettings}, since this architecture is not built in. A diagnosis of a run of llama.cpp tests them.`,
    ],
    found,
    changedSettings: settings.changed,
  };
}

/** A side with no head of its own uses its embeddings. */
function withTiedHead({ pairs, dropped, leftOver }: Pairing): Pairing {
  const table = pairs.find(({ kind }) => kind === 'token_embd.weight');
  const inGguf = leftOver.candidate.find(({ name }) => name === 'output.weight');
  const inSource = leftOver.source.find(({ name }) => /(^|\.)(lm_head|embed_out)\.weight$/.test(name));
  if (!table || !(inGguf ?? inSource)) return { pairs, dropped, leftOver };
  const source = inSource ?? { ...table.source, name: 'lm_head.weight' };
  const candidate = { ...(inGguf ?? table.candidate), name: source.name };
  return {
    pairs: [...pairs, { source, candidate, kind: 'output.weight', convention: UNCHANGED, isNamed: true }],
    dropped,
    leftOver: {
      candidate: leftOver.candidate.filter((weight) => weight !== inGguf),
      source: leftOver.source.filter((weight) => weight !== inSource),
    },
  };
}

function unpaired({ candidate, source }: Pairing['leftOver']): Finding[] {
  const needed = source.filter(({ stored }) => isTokenTable(stored) || !mayBeLeftOut(stored));
  const sides = [
    { weights: candidate, side: 'the GGUF' },
    { weights: needed, side: 'the source' },
  ].filter(({ weights }) => weights.length > 0);
  if (sides.length === 0) return [];
  const lists = sides.map(({ weights, side }) => `in ${side}, ${listSome(weights.map(({ name }) => name))}`);
  const remedy = 'The converter may have rearranged them on purpose: diagnose a run of llama.cpp to see.';
  return [openQuestion('not-compared', `Some tensors have no counterpart: ${lists.join('; ')}. ${remedy}`)];
}

function kindsOf(pairs: TensorPair[]): string[] {
  return [...new Set(pairs.map(({ kind }) => kind))];
}

/** A convention of other architectures is a usual mistake of converters, or the way of one that is newer than we are. */
function unexpected(pairs: TensorPair[], { metadata }: GgufArtifact): Finding[] {
  const architecture = String(metadata.get('general.architecture'));
  const odd = pairs.filter(({ convention }) => convention.expectedFor?.test(architecture) === false);
  return [...Map.groupBy(odd, ({ convention }) => convention.what)].map(([what, some]) => {
    const problem = `The GGUF has ${list(kindsOf(some))} ${what}, which llama.cpp is not known to expect of ${architecture}.`;
    return openQuestion('not-compared', `${problem} Diagnose a run of llama.cpp to see whether that is a fault.`);
  });
}

/** What is the same in every layer may be meant, and only a run can show that it is. */
function assumptions(pairs: TensorPair[]): string[] {
  const converted = [...Map.groupBy(pairs, ({ convention }) => convention.what)].flatMap(([what, some]) =>
    what ? `Whether llama.cpp expects ${list(kindsOf(some))} ${what}, as the file has it.` : [],
  );
  const byValues = kindsOf(pairs.filter(({ isNamed }) => !isNamed));
  if (byValues.length === 0) return converted;
  return [...converted, `Whether ${list(byValues)} have the names that llama.cpp expects: their values paired them.`];
}
