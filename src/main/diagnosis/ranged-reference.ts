// A reference on the Hub, for a trace that is judged with `--layers`: only those layers' weights are fetched.
import { ALL_LAYERS, chosenStages, confinedTo, parseLayers } from '../../core/diagnosis/against-model/chosen-layers.ts';
import type { DiagnosisRequest, DiagnosisResult } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import { artifactBytes } from '../../core/formats/artifact.ts';
import { loadModel } from '../../core/model/load-model.ts';
import type { Model } from '../../core/model/model.ts';
import { LACKS_FAMILY } from '../../core/model/modules/eligible.ts';
import type { StageSpec } from '../../core/model/spec.ts';
import { advance, type Task } from '../../core/task.ts';
import { formatBytes, numbered } from '../../core/wording.ts';
import { freeBytes } from '../files/free-space.ts';
import { withScratchFolder } from '../files/scratch.ts';
import { openByRange } from '../models/hub/by-range.ts';
import { parseReference } from '../models/hub/download.ts';
import { PieceStore } from '../models/hub/piece-store.ts';
import type { CheckedModel, Located } from './open-side.ts';

/** A search for a cause goes back a layer or two, which should then still be on the disk. */
const KEPT = { layers: 3, leastBytes: 5e8 };

interface Ranged {
  /** `hf:OWNER/NAME`, with any file and revision. */
  name: string;
  candidate: Located;
  request: DiagnosisRequest;
}

/** Lends the reference for as long as the work lasts, and adds to its result what was fetched. */
export async function withRangedReference<Outcome extends { result: DiagnosisResult }>(
  ranged: Ranged,
  work: (reference: CheckedModel) => Promise<Outcome>,
  task: Task,
): Promise<Outcome> {
  const { name, request } = ranged;
  refuseWhatNeedsAllWeights(ranged);
  return withScratchFolder(async (folder) => {
    const store = new PieceStore(folder);
    let [fetched, planned, hasHead] = [0, 0, false];
    function onBytes(count: number): void {
      fetched += count;
      const total = planned > fetched ? planned : undefined;
      advance(task, { label: `Fetching parts of ${name}`, done: fetched, total, unit: 'bytes' });
    }
    try {
      const reading = { store, onBytes, readsWholeTables: () => hasHead };
      const { artifact, commit } = await openByRange(parseReference(name), reading, task);
      const model = await loadModel(artifact);
      const layers = parseLayers(request.layers ?? ALL_LAYERS, model.spec);
      const plan = planFetching(model, layers);
      store.limit = await roomFor(plan, folder);
      [planned, hasHead] = [fetched + plan.bytes, plan.hasHead];
      const rest = hasHead ? ', the embeddings and the head' : ", and its tokens' embeddings besides";
      task.onWarning?.(
        `About ${formatBytes(plan.bytes)} of the ${formatBytes(artifactBytes(artifact))} of ${name} will be fetched ` +
          `for ${numbered('layer', layers)}${rest}. Placing a dump's tensors, or a search for a cause, can take more.`,
      );

      const check = { findings: artifact.findings };
      const outcome = await work({ kind: 'model', name, path: name, model: confinedTo(model, layers), check });
      outcome.result.reference.fetched = { commit, bytes: fetched };
      outcome.result.coverage.skipped.push(
        `The check of the reference's files, since ${formatBytes(fetched)} of them were fetched by range.`,
      );
      return outcome;
    } catch (error) {
      throw explained(error, name, planned > 0);
    } finally {
      await store.close();
    }
  });
}

function refuseWhatNeedsAllWeights({ name, candidate, request }: Ranged): void {
  const needs = {
    'A candidate that is a model': candidate.kind === 'model',
    '--model': request.model !== undefined,
    '--adapter': request.adapter !== undefined,
    '--reference-engine transformers': request.referenceEngine === 'transformers',
  };
  const [what] = Object.entries(needs).find(([, isGiven]) => isGiven) ?? [];
  if (what) throw needsDownload(what, name);
}

function needsDownload(what: string, name: string): FaultlineError {
  const remedy = `Give a trace alone, or first run "faultline download ${name}".`;
  return new FaultlineError('usage', `${what} needs the whole reference, and --layers fetches only parts. ${remedy}`);
}

function explained(error: unknown, name: string, wasOpen: boolean): unknown {
  if (!(error instanceof FaultlineError)) return error;
  if (wasOpen && error.code === 'hub-refused') {
    const message = `The Hub no longer serves the commit of ${name} that this run began with. Run it again.`;
    return new FaultlineError(error.code, message);
  }
  if (error.details.leftOut !== undefined) {
    const remedy = `Say which tensor of the dump is which with --name-map, or give --layers ${ALL_LAYERS}.`;
    return new FaultlineError('usage', `${error.message} ${remedy}`);
  }
  if (!LACKS_FAMILY.includes(error.code)) return error;
  const remedy = `Transformers can run it, but not from parts: first run "faultline download ${name}".`;
  return new FaultlineError(error.code, `${error.message} ${remedy}`, error.details);
}

interface FetchPlan {
  bytes: number;
  /** Of one layer, or of the head. */
  largestPart: number;
  hasHead: boolean;
}

function planFetching({ spec, weights }: Model, layers: number[]): FetchPlan {
  function bytesOf(stages: StageSpec[]): number {
    const tensors = new Set(
      stages.flatMap((stage) => stage.weights.flatMap((name) => weights.get(name)?.stored ?? [])),
    );
    return [...tensors].flatMap(({ spans }) => spans).reduce((sum, { size }) => sum + size, 0);
  }
  const hasHead = layers.includes(spec.layerCount - 1);
  const stages = chosenStages(spec, layers).filter(({ operation }) => hasHead || operation !== 'embed');
  const parts = [...Map.groupBy(stages, ({ layer }) => layer).values()];
  return { bytes: bytesOf(stages), largestPart: Math.max(...parts.map(bytesOf)), hasHead };
}

/** How many bytes to keep in the folder at once. */
async function roomFor({ largestPart }: FetchPlan, folder: string): Promise<number> {
  const free = await freeBytes(folder);
  if (free >= largestPart) {
    return Math.min(Math.max(KEPT.leastBytes, KEPT.layers * largestPart), Math.max(largestPart, free / 2));
  }
  throw new FaultlineError(
    'disk-full',
    `One layer takes ${formatBytes(largestPart)}, and the temporary folder has ${formatBytes(free)} free. Set TMPDIR to a folder on a larger disk.`,
  );
}
