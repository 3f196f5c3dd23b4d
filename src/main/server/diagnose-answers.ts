// Diagnoses a server, a saved response or pasted text.
import type { RuntimeConfig } from '../../core/config/runtime-schema.ts';
import { commonestStorage } from '../../core/diagnosis/judging/runtime-noise.ts';
import { needsReference } from '../../core/diagnosis/report/first-nan.ts';
import type { Cause, DiagnosisRequest, DiagnosisResult } from '../../core/diagnosis/result.ts';
import type { Address } from '../../core/diagnosis/server/address.ts';
import { modelAsServer } from '../../core/diagnosis/server/demo-server.ts';
import { examineServer, type ServerEvidence } from '../../core/diagnosis/server/examine.ts';
import { budgetInWords } from '../../core/diagnosis/server/server.ts';
import { connect } from '../../core/diagnosis/server/wire/connect.ts';
import { FaultlineError } from '../../core/errors.ts';
import { valueAt } from '../../core/formats/json.ts';
import { readOptionalJson } from '../../core/formats/read-json.ts';
import { moduleRunnerOf } from '../../core/model/modules/module-graph.ts';
import { applyModelPatch } from '../../core/model/patch/apply-patch.ts';
import { oneLine, shorten } from '../../core/plain-text.ts';
import { CPU_RUNTIME } from '../../core/reference/cpu-engine.ts';
import { advance, type Task } from '../../core/task.ts';
import { withAllCores } from '../compute/threads.ts';
import { inspectFiles } from '../diagnosis/candidate-files.ts';
import { patchesTheRun } from '../diagnosis/capture-request.ts';
import { examineCandidate } from '../diagnosis/examine-candidate.ts';
import { locateSide, openReference, type CheckedModel, type Located } from '../diagnosis/open-side.ts';
import { requireMemory } from '../diagnosis/require-room.ts';
import { locate } from '../files/disk.ts';
import { openModel } from '../models/resolve.ts';
import type { Answers } from './find-answers.ts';
import { misuse, refuseFlags, serverFlagsOf } from '../diagnosis/misuse.ts';
import { DEFAULT_TIMEOUT_SECONDS, openConnection, type ServerConnection } from './http.ts';
import { findServedFile, requireServedFile } from './served-file.ts';

export async function diagnoseAnswers(
  answers: Answers,
  request: DiagnosisRequest,
  config: RuntimeConfig,
  task: Task,
): Promise<DiagnosisResult> {
  refuseMisuse(answers, request, config);
  // The server comes first: a wrong address should not wait for a download.
  const connection = 'address' in answers ? connectTo(answers.address, request, task) : null;
  const witness = await witnessOf(answers, connection, { request, config, task });
  const located = await locateSide(request.reference, task);
  const named = request.model === undefined ? null : await locateSide(request.model, task);
  if (located.kind === 'trace' || named?.kind === 'trace') {
    throw misuse("A server's answers are fed to a model, so --reference and --model must be models and not traces.");
  }

  return withAllCores(async () => {
    const reference = await openReference(located, request, task);
    requireMemory(reference.model, request.promptTokens ?? 0, () => true);
    const isHere = 'address' in answers && answers.address.isLocal && request.weights === undefined;
    const found = isHere && 'server' in witness ? await findServedFile(witness.server.facts) : null;
    if (named && 'server' in witness) await requireServedFile(named, found, witness.server.facts);
    const served = await inspectServed(named ?? found, named !== null, reference, { request, config, task });
    const evidence = { ...served, witness, request, reference: reference.model };
    const { result, precision, weights } = await examineServer(
      { ...evidence, sourcePenalty: await penaltyOf(reference) },
      task,
    );
    const { server } = result;
    const runner = moduleRunnerOf(reference.model.spec);
    const model = 'server' in witness && connection ? witness.server.facts.model : undefined;
    const usedFile =
      found && !named && served.files
        ? [`The server says that it runs ${oneLine(found.path)}, so its weights were used.`]
        : [];
    return {
      ...result,
      server: server && {
        ...server,
        spent: server.spent && { ...server.spent, requests: connection?.requestsSent() ?? 0 },
      },
      warnings: [...usedFile, ...result.warnings],
      control: { verdict: null, explanation: null },
      candidate: {
        name: model ? `${shorten(oneLine(model), 80)} at ${answers.name}` : answers.name,
        kind: 'server' in witness ? 'server' : 'response',
        runtime: 'saved' in witness && witness.saved.isPasted ? 'unknown runtime' : (server?.software ?? ''),
        engine: null,
        precision,
        weights,
      },
      reference: {
        name: reference.name,
        kind: 'model',
        runtime: runner?.runtime ?? CPU_RUNTIME,
        engine: runner ? 'transformers' : 'cpu',
        precision: 'f32',
        weights: reference.model.fileType ?? commonestStorage(reference.model),
      },
    };
  });
}

interface Context {
  request: DiagnosisRequest;
  config: RuntimeConfig;
  task: Task;
}

function refuseMisuse(answers: Answers, request: DiagnosisRequest, config: RuntimeConfig): void {
  if (request.reference === '') throw needsReference(`${answers.name} gives only answers.`);
  if (patchesTheRun(config) && !('isDemo' in answers)) {
    throw misuse(`A runtime config can only patch a model's run, and ${answers.name} is none. Leave it out.`);
  }
  const { control, nameMap, decodeSteps } = request;
  const ofRuns = { '--control': control, '--name-map': nameMap, '--decode-steps': decodeSteps, '--with': request.with };
  refuseFlags({ ...ofRuns, '--layers': request.layers }, "a server's answers");
  if ('saved' in answers) {
    refuseFlags({ ...serverFlagsOf(request), '--prompt-tokens': request.promptTokens }, 'a saved answer');
  }
}

function connectTo(address: Address, { timeout, promptTokens }: DiagnosisRequest, task: Task): ServerConnection {
  advance(task, { label: `Examining ${address.base}, with ${budgetInWords({ promptTokens })}` });
  return openConnection(address, timeout ?? DEFAULT_TIMEOUT_SECONDS, task);
}

async function witnessOf(
  answers: Answers,
  connection: ServerConnection | null,
  { request, config, task }: Context,
): Promise<ServerEvidence['witness']> {
  if ('saved' in answers) return { saved: answers.saved };
  if (connection) return { server: await connect(connection.send, request.servedModel) };
  const demo = await applyModelPatch(await openModel('demo', task), config.model, (path) => openModel(path, task));
  return { server: await modelAsServer(demo) };
}

/** A file that the user did not name is passed over where it cannot be run. */
async function inspectServed(
  side: Located | null,
  areFilesNamed: boolean,
  reference: CheckedModel,
  { request, config, task }: Context,
): Promise<Pick<ServerEvidence, 'files' | 'findings' | 'areFilesNamed' | 'causesInFiles'>> {
  const none = { files: null, findings: [], areFilesNamed };
  if (!side) return none;
  try {
    const { files, findings } = await inspectFiles({ ...side, report: request.report }, reference, request, task);
    async function causesInFiles(): Promise<Cause[]> {
      const { candidate, adapter, referenceEngine, trustRemoteCode } = request;
      const plain = { candidate, reference: request.reference, adapter, referenceEngine, trustRemoteCode };
      const setting = { request: { ...plain, engine: 'cpu' as const }, config, reference, task };
      return (await examineCandidate(side as Located, null, setting)).result.causes;
    }
    return files || areFilesNamed ? { files, findings, areFilesNamed, causesInFiles } : none;
  } catch (error) {
    if (areFilesNamed || !(error instanceof FaultlineError) || error.code === 'different-model') throw error;
    task.onWarning?.(`The server's file ${side.name} could not be used. ${error.message}`);
    return none;
  }
}

async function penaltyOf({ path }: CheckedModel): Promise<number | undefined> {
  const settings = await readOptionalJson((await locate(path)).folder, 'generation_config.json').catch(() => null);
  const penalty = valueAt(settings, ['repetition_penalty']);
  return typeof penalty === 'number' && penalty > 0 ? penalty : undefined;
}
