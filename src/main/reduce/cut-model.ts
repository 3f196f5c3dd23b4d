// Finds the smallest model in which the runtime still makes the same mistake.
import { join } from 'node:path';
import type { CauseId } from '../../core/diagnosis/cause-ids.ts';
import type { DiagnosisResult } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import { artifactBytes, type Artifact } from '../../core/formats/artifact.ts';
import type { ByteSource } from '../../core/formats/byte-source.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { cutFolder } from '../../core/reduce/model/cut-folder.ts';
import { cutGguf } from '../../core/reduce/model/cut-gguf.ts';
import { layerChoices, tokensToKeep, type Cut } from '../../core/reduce/model/cut.ts';
import { reducibleStage, type CutDownModel } from '../../core/reduce/request.ts';
import { advance, type Task } from '../../core/task.ts';
import { numbered } from '../../core/wording.ts';
import { diagnose } from '../diagnosis/run-diagnosis.ts';
import { locate } from '../files/disk.ts';
import { withScratchFolder } from '../files/scratch.ts';
import { writeUserFile } from '../files/user-file.ts';
import type { RuntimeRun } from './runtime-run.ts';
import type { StoredRun } from './stored-run.ts';

/** By their paths within the reproducer's folder. */
type Files = Map<string, ByteSource>;

interface CutModel {
  model: CutDownModel;
  files: Files;
}

/** The reference is cut in the same way, so that a fault in the candidate's files still shows. */
export async function cutModel(stored: StoredRun, run: RuntimeRun | null, task: Task): Promise<CutModel> {
  const { reference, wrong, candidate, request } = stored;
  if (!run) {
    throw cannotCut(
      'A cut-down model is checked by running the runtime again, and this trace was not recorded here. ' +
        'Diagnose the model again, and choose its runtime (--with).',
    );
  }
  if (run.with === 'onnx') throw cannotCut('An ONNX file cannot be cut down.');
  if (reference.merged) throw cannotCut('A reference with an adapter cannot be cut down.');
  const [original, source] = [await openCuttable(run.candidate), await openCuttable(reference.path)];
  const { layerCount, eosTokenIds } = reference.model.spec;
  const tokens = tokensToKeep(await reference.model.tokenizer(), [...candidate.tokens, ...eosTokenIds]);

  const [name, sourceName] = [nameOf(original, 'model'), nameOf(source, 'reference')];
  const isInFiles = stored.result.classification === 'artifact';

  let outcome = '';
  for (const layers of layerChoices(wrong.layer, layerCount)) {
    advance(task, { label: `Running ${numbered('layer', layers)} alone` });
    const cut = { layers, tokens, layerCount };
    const [files, trusted] = [await filesOf(original, name, cut), await filesOf(source, sourceName, cut)];
    const again = await withScratchFolder(async (folder) => {
      for (const [file, bytes] of [...files, ...trusted]) {
        await writeUserFile(join(folder, file), bytes, { overwrite: false });
      }
      const sides = { candidate: join(folder, name), reference: join(folder, sourceName) };
      const trustRemoteCode = run.trustRemoteCode || request.trustRemoteCode;
      const asked = { ...run, ...sides, trustRemoteCode, referenceEngine: request.referenceEngine };
      return diagnose(asked, {}, task).then(({ result }) => result, keepRefusal);
    });
    outcome = again instanceof FaultlineError ? again.message : again.summary;
    if (again instanceof FaultlineError || !failsAlike(stored, again, layers)) continue;
    const bytes = files.values().reduce((sum, { size }) => sum + size, 0);
    const sizes = { bytes, originalBytes: artifactBytes(original), vocabSize: tokens.length };
    return {
      files: isInFiles ? new Map([...files, ...trusted]) : files,
      model: { name, reference: isInFiles ? sourceName : null, layers, ...sizes, summary: again.summary },
    };
  }
  throw cannotCut(`No cut-down model fails in the same way. The largest gave: ${outcome}`);
}

/** A runtime may refuse a model that has too few layers, and take the next. */
function keepRefusal(error: unknown): FaultlineError {
  if (error instanceof FaultlineError && error.code !== 'cancelled') return error;
  throw error;
}

/** At the same step of the same layer, for the same cause or for none, and with the same side to blame. */
function failsAlike({ result, wrong, cause }: StoredRun, again: DiagnosisResult, layers: number[]): boolean {
  const stage = reducibleStage(again);
  if (!stage || stage.step !== wrong.step || again.classification !== result.classification) return false;
  const causes: (CauseId | null)[] = cause ? [cause.id, ...cause.indistinguishableFrom] : [null];
  return causes.includes(stage.cause) && (stage.layer === null ? null : layers[stage.layer]) === wrong.layer;
}

type Cuttable = Exclude<Artifact, { format: 'rdrr' }>;

async function openCuttable(path: string): Promise<Cuttable> {
  const artifact = await openArtifact(await locate(path));
  if (artifact.format === 'rdrr') throw cannotCut(`${artifact.name} is RDRR, which cannot be cut down.`);
  const hasVocabulary =
    artifact.format === 'gguf'
      ? artifact.metadata.has('tokenizer.ggml.tokens')
      : (await artifact.folder.list()).includes('tokenizer.json');
  if (!hasVocabulary) throw cannotCut(`${artifact.name} has no vocabulary to cut: a folder needs its tokenizer.json.`);
  return artifact;
}

function nameOf({ format }: Cuttable, stem: string): string {
  return format === 'gguf' ? `${stem}.gguf` : stem;
}

async function filesOf(artifact: Cuttable, name: string, cut: Cut): Promise<Files> {
  if (artifact.format === 'gguf') return new Map([[name, await cutGguf(artifact, cut)]]);
  return new Map([...(await cutFolder(artifact, cut))].map(([file, bytes]) => [`${name}/${file}`, bytes]));
}

function cannotCut(reason: string): FaultlineError {
  return new FaultlineError(
    'cannot-cut-model',
    `${reason} Without the cut-down model (--model), the operation alone is written.`,
  );
}
