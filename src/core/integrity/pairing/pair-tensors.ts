// Pairs the tensors of a GGUF with its source's, knowing nothing of the architecture. All the layers of one kind of
// tensor are paired at once and by one convention, so that a layer that differs from the others shows as a mismatch.
import { dot, energyOf } from '../../compute/arrays.ts';
import type { GgufArtifact, SafetensorsArtifact } from '../../formats/artifact.ts';
import { canDecode, storageNoise, storageType } from '../../formats/dtypes.ts';
import { valueCount } from '../../formats/shape.ts';
import type { Weight, Weights } from '../../model/weight.ts';
import { storedWeight } from '../../model/weights/views.ts';
import { advance, type Task } from '../../task.ts';
import { sampleRows } from '../compare/sample-rows.ts';
import { isMask, isRopeTable } from '../tensor-roles.ts';
import { conventionsFor, joined, partOfStack, UNCHANGED, type Convention } from './conventions.ts';
import { isBesideTextModel, namedKinds, parseGgufName, parseSourceName, type TensorName } from './names.ts';

export interface TensorPair {
  source: Weight;
  /** The GGUF's values in the source's form, under the source's name. */
  candidate: Weight;
  /** The kind of GGUF tensor, such as `attn_q.weight`. */
  kind: string;
  convention: Convention;
  isNamed: boolean;
}

export interface Pairing {
  pairs: TensorPair[];
  /** The source's tensors that the GGUF has in other layers, but not in theirs. */
  dropped: Weight[];
  leftOver: { candidate: Weight[]; source: Weight[] };
}

type Member = TensorName & { weight: Weight };

const SAMPLED_MEMBERS = 5;
const SAMPLED_ROWS = 8;
/** A copy is within this many times its type's usual error, and in any case within one rounding to BF16. */
const COPY = { roundings: 3, least: 0.004, most: 0.7 };

export async function pairTensors(
  gguf: GgufArtifact,
  source: SafetensorsArtifact,
  inPlace: Weights,
  task: Task,
): Promise<Pairing> {
  advance(task, { label: 'Pairing tensors with the source' });
  const held = new HeldTensors(gguf);
  const members = [...source.tensors.values()]
    .filter((tensor) => storageType(tensor.dtype) && valueCount(tensor.shape) > 0)
    .filter((tensor) => !isMask(tensor) && !isBesideTextModel(tensor.name))
    .map((tensor): Member => {
      const { name } = tensor;
      return { ...parseSourceName(name), weight: { ...(inPlace.get(name) ?? storedWeight(name, tensor)), name } };
    });
  const kinds = Map.groupBy(members, ({ kind }) => kind);
  const pairs = new Map<Weight, TensorPair>();
  const unpaired = (group: Member[]): Member[] => group.filter(({ weight }) => !pairs.has(weight));

  function pair(group: Member[], { kind, convention }: Fit, isNamed: boolean): void {
    for (const member of group) {
      const stored = held.take(kind, member);
      const { weight } = member;
      // A shape that the convention cannot give is a mismatch, and the comparison says so.
      const candidate = stored && { ...(convention.undo(stored, weight) ?? stored), name: weight.name };
      if (candidate) pairs.set(weight, { source: weight, candidate, kind, convention, isNamed });
    }
  }

  const misfits = new Map<Member[], string>();
  for (const [kind, group] of kinds) {
    const named = namedKinds(kind).filter((each) => group.some((member) => held.find(each, member)));
    if (named.length === 0) continue;
    const fit = await bestFit(group, named, held);
    const isTable = group[0].layer === null && /^(token_embd|output)\./.test(named[0]);
    if (fit ?? isTable) pair(group, fit ?? { kind: named[0], convention: UNCHANGED }, true);
    else misfits.set(group, named[0]);
  }
  // Where a name's tensor holds another name's values, the two were exchanged, and pairing by values would hide that.
  for (const [group, kind] of misfits) {
    const others = [...misfits.values()].filter((other) => other !== kind);
    if (group[0].layer === null || (await bestFit(group, others, held, false))) {
      pair(group, { kind, convention: UNCHANGED }, true);
    }
  }
  for (const group of kinds.values()) {
    for (let left = unpaired(group); left.length > 0; left = unpaired(left)) {
      task.signal?.throwIfAborted();
      const fit = await bestFit(left, held.kinds, held);
      if (!fit) break;
      pair(left, fit, false);
    }
  }

  const leftInGguf = held.leftOver();
  const layersWithLeftOvers = new Set(leftInGguf.map(({ name }) => parseGgufName(name).layer));
  const isDropped = ({ kind, layer }: Member): boolean =>
    !layersWithLeftOvers.has(layer) && (kinds.get(kind) ?? []).some(({ weight }) => pairs.has(weight));
  const inUse = unpaired(members).filter(({ layer }) => layer === null || layer < layerCountOf(source));
  const { dropped = [], left = [] } = Object.groupBy(inUse, (member) => (isDropped(member) ? 'dropped' : 'left'));
  return {
    pairs: members.flatMap(({ weight }) => pairs.get(weight) ?? []),
    dropped: dropped.map(({ weight }) => weight),
    leftOver: { candidate: leftInGguf, source: left.map(({ weight }) => weight) },
  };
}

/** Layers past it predict further tokens, and converters may leave them out. */
function layerCountOf({ config }: SafetensorsArtifact): number {
  return typeof config?.num_hidden_layers === 'number' ? config.num_hidden_layers : Infinity;
}

interface Fit {
  kind: string;
  convention: Convention;
}

/** The kind and convention that make copies of the most members. With `onlyFree`, of tensors that are not yet taken. */
async function bestFit(group: Member[], kinds: string[], held: HeldTensors, onlyFree = true): Promise<Fit | null> {
  let best: (Fit & { copies: number; distance: number }) | null = null;
  for (const kind of kinds) {
    const present = group.filter((member) => held.find(kind, member, onlyFree));
    const step = Math.ceil(present.length / SAMPLED_MEMBERS);
    const sampled = present.filter((_, at) => at % step === 0);
    for (const convention of sampled.length > 0 ? conventionsFor(kind, held.headCounts) : []) {
      const distances: number[] = [];
      for (const member of sampled) {
        const candidate = convention.undo(held.find(kind, member, onlyFree) as Weight, member.weight);
        const distance = candidate ? await distanceOfCopy(candidate, member.weight) : null;
        if (distance !== null) distances.push(distance);
      }
      const [copies, distance] = [distances.length / sampled.length, Math.min(...distances)];
      const isBetter = !best || copies > best.copies || (copies === best.copies && distance < best.distance);
      if (copies > 0 && isBetter) best = { kind, convention, copies, distance };
      if (copies > 0.5) break;
    }
  }
  return best;
}

/** Relative, or null where `candidate` is no copy. What cannot be decoded is as far as a copy may be. */
async function distanceOfCopy(candidate: Weight, source: Weight): Promise<number | null> {
  if (![candidate, source].every(({ stored }) => canDecode(stored.dtype))) return COPY.most;
  const { found, expected } = await sampleRows(candidate, source, SAMPLED_ROWS);
  const difference = found.map((value, at) => value - expected[at]);
  // A copy with another share of the source's adapter is still the same tensor.
  const change = source.adapter && (await sampleRows(candidate, source.adapter.change, SAMPLED_ROWS)).expected;
  const alongAdapter = change ? dot(difference, change) ** 2 / (energyOf(change) || 1) : 0;
  const error = Math.max(0, energyOf(difference) - alongAdapter);
  const distance = error === 0 ? 0 : Math.sqrt(error / energyOf(expected));
  const limit = Math.min(COPY.most, Math.max(COPY.least, COPY.roundings * storageNoise(candidate.stored.dtype)));
  return distance <= limit ? distance : null;
}

/** A GGUF's tensors by kind and layer. A kind such as `a+b` is several of them joined. */
class HeldTensors {
  readonly kinds: string[];
  readonly headCounts: number[];
  readonly #weights = new Map<string, Weight>();
  /** By tensor: the kind of source tensor that has taken it. */
  readonly #takenBy = new Map<Weight, string>();

  constructor({ tensors, metadata }: GgufArtifact) {
    for (const tensor of tensors.values()) {
      if (storageType(tensor.dtype) && !isRopeTable(tensor)) {
        this.#weights.set(tensor.name, storedWeight(tensor.name, tensor));
      }
    }
    this.kinds = [...new Set([...this.#weights.keys()].map((name) => parseGgufName(name).kind))];
    const counts = [...metadata].filter(([key]) => /\.attention\.head_count(_kv)?$/.test(key));
    this.headCounts = [...new Set(counts.flatMap(([, value]) => [value].flat().map(Number)))].filter(
      (heads) => heads > 0,
    );
  }

  /** What the tensors of `kind` hold for a source tensor. */
  find(kind: string, member: Member, onlyFree = true): Weight | null {
    const parts = this.#partsOf(kind, member);
    const isFree = (part: Weight): boolean => (this.#takenBy.get(part) ?? member.kind) === member.kind;
    if (parts.length === 0 || (onlyFree && !parts.every(isFree))) return null;
    const noise = ({ stored }: Weight): number => (canDecode(stored.dtype) ? storageNoise(stored.dtype) : Infinity);
    const coarsest = parts.reduce((most, part) => (noise(part) > noise(most) ? part : most));
    const whole = parts.length === 1 ? coarsest : joined(parts, coarsest);
    return whole && member.index !== null ? partOfStack(whole, member.weight, member.index) : whole;
  }

  take(kind: string, member: Member): Weight | null {
    const weight = this.find(kind, member);
    for (const part of weight ? this.#partsOf(kind, member) : []) this.#takenBy.set(part, member.kind);
    return weight;
  }

  leftOver(): Weight[] {
    return [...this.#weights.values()].filter((weight) => !this.#takenBy.has(weight));
  }

  /** None unless the layer has them all. */
  #partsOf(kind: string, { layer }: Member): Weight[] {
    const names = kind.split('+').map((part) => (layer === null ? part : `blk.${layer}.${part}`));
    const parts = names.flatMap((name) => this.#weights.get(name) ?? []);
    return parts.length === names.length ? parts : [];
  }
}
