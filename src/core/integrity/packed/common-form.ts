// For a comparison by name. A quantizer may rename, stack or split tensors, and without a family we cannot undo that.
import { FaultlineError } from '../../errors.ts';
import type { Artifact } from '../../formats/artifact.ts';
import { openQuestion, type Finding } from '../../formats/finding.ts';
import { unpack } from '../../formats/packed/unpack.ts';
import { formatShape } from '../../formats/shape.ts';
import { isMlx, withTorchShapes } from '../../model/weights/mlx-places.ts';
import { listSome } from '../../wording.ts';
import { isMask, mayBeLeftOut } from '../tensor-roles.ts';

interface CommonForm {
  candidate: Artifact;
  source: Artifact;
  /** The tensors of either side that the other may hold in another form. */
  rearranged: string[];
}

export async function inCommonForm(storedCandidate: Artifact, storedSource: Artifact): Promise<CommonForm> {
  const [candidate, source] = await Promise.all([storedCandidate, storedSource].map(unpackedIfPossible));
  const unmatched = (side: Artifact, other: Artifact): string[] =>
    [...side.tensors]
      .filter(([name, tensor]) => {
        const twin = other.tensors.get(name);
        if (!twin) return !mayBeLeftOut(tensor) && !isMask(tensor);
        return formatShape(twin.shape) !== formatShape(tensor.shape);
      })
      .map(([name]) => name);
  const [own, lacking] = [unmatched(candidate, source), unmatched(source, candidate)];
  const isOnePacked = isPacked(candidate) !== isPacked(source);
  // A tensor that is gone with nothing in its place was dropped, unless by mlx-lm, which keeps only the text model.
  const mayDiffer = isMlx(candidate) !== isMlx(source) || (isOnePacked && own.length > 0 && lacking.length > 0);
  const isWhole = !candidate.isLooseShard && !source.isLooseShard;
  return { candidate, source, rearranged: mayDiffer && isWhole ? [...new Set([...own, ...lacking])] : [] };
}

function isPacked({ tensors }: Artifact): boolean {
  return tensors.values().some(({ packing }) => packing);
}

async function unpackedIfPossible(artifact: Artifact): Promise<Artifact> {
  try {
    const { artifact: unpacked, findings } = await unpack(artifact);
    return withTorchShapes({ ...unpacked, findings: [...unpacked.findings, ...findings] });
  } catch (error) {
    if (error instanceof FaultlineError) return artifact;
    throw error;
  }
}

/** Adds what could not be paired, and does not hold against MLX the 1 that it adds to some architectures' norms. */
export function withDoubts(
  findings: Finding[],
  candidate: Artifact,
  source: Artifact,
  rearranged: string[],
): Finding[] {
  const mayBeConvention = ({ pattern, tensor }: Finding): boolean =>
    isMlx(candidate) !== isMlx(source) && pattern === 'offset' && /norm/.test(tensor ?? '');
  const doubted = [...rearranged, ...findings.filter(mayBeConvention).flatMap(({ tensor }) => tensor ?? [])];
  if (doubted.length === 0) return findings;
  const message =
    `${listSome(doubted)} could not be compared: the quantizer keeps them under other names or in another form, and ` +
    'this architecture is not built in. Record a run of it, and diagnose that against the source.';
  return [...findings.filter((finding) => !mayBeConvention(finding)), openQuestion('not-compared', message)];
}
