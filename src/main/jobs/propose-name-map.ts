import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { SizedProposal } from '../../core/importers/dump/sized-proposal.ts';
import { areTwinDumps, proposeNameMap } from '../../core/importers/import-trace.ts';
import type { Task } from '../../core/task.ts';
import { locateSide } from '../diagnosis/open-side.ts';
import { locate } from '../files/disk.ts';
import { notDownloaded, openModel } from '../models/resolve.ts';

/** The placement that a diagnosis of the same request would make, for the first of its sides that is a dump. */
export async function proposeNameMapFor(request: DiagnosisRequest, task: Task): Promise<SizedProposal> {
  const { candidate, model: loaded, reference, prompt, nameMap } = request;
  // A reference that is fetched by range is not downloaded for this, so the tensors are then placed by their names.
  const staysOnHub = request.layers !== undefined && (await notDownloaded(reference)) !== null;
  const sides = [];
  for (const side of [candidate, loaded, staysOnHub ? '' : reference]) {
    if (side) sides.push(await locateSide(side, task));
  }
  const weights = sides.find(({ kind }) => kind === 'model');
  const model = weights && (await openModel(weights.path, task));
  const hasTwin =
    !model && sides.length === 2 && (await areTwinDumps(await locate(sides[0].path), await locate(sides[1].path)));
  for (const { path } of sides.filter(({ kind }) => kind === 'trace')) {
    const proposal = await proposeNameMap(await locate(path), { model, prompt, nameMap, hasTwin }, task);
    if (proposal) return proposal;
  }
  throw new FaultlineError(
    'not-a-dump',
    `${sides.at(0)?.name ?? 'The candidate'} needs no name map. One is for .npy, .npz or safetensors dumps with your own tensor names.`,
  );
}
