import type { RuntimeConfig } from '../../core/config/runtime-schema.ts';
import { referenceFromTrace } from '../../core/diagnosis/against-model/reference-from-trace.ts';
import { readWeightsLabel } from '../../core/diagnosis/against-model/weights-label.ts';
import { promptOf, type ComparedFiles, type TraceEvidence } from '../../core/diagnosis/evidence.ts';
import { examineTrace } from '../../core/diagnosis/examine.ts';
import { place } from '../../core/diagnosis/labels.ts';
import { commonestStorage, precisionOfValues } from '../../core/diagnosis/judging/runtime-noise.ts';
import type { Conclusion, Examination } from '../../core/diagnosis/observations.ts';
import type { ControlledRun } from '../../core/diagnosis/report/control.ts';
import { unrunnable } from '../../core/diagnosis/report/unrunnable.ts';
import type { DiagnosisRequest, Side } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import { hasErrors, type Finding } from '../../core/formats/finding.ts';
import { areTwinDumps } from '../../core/importers/import-trace.ts';
import type { Model } from '../../core/model/model.ts';
import { moduleRunnerOf } from '../../core/model/modules/module-graph.ts';
import { applyModelPatch } from '../../core/model/patch/apply-patch.ts';
import type { Prompt } from '../../core/model/tokenizer/prompt.ts';
import { tryTokenizer } from '../../core/model/tokenizer/try-tokenizer.ts';
import type { Task } from '../../core/task.ts';
import type { Gap, Trace } from '../../core/trace/trace.ts';
import { repeatableCommand } from '../capture/command-seal.ts';
import { locate } from '../files/disk.ts';
import { openModel } from '../models/resolve.ts';
import { inspectFiles } from './candidate-files.ts';
import {
  askedPrompt,
  continuationOf,
  patchesTheRun,
  promptFor,
  promptForRun,
  requireKnownPrompt,
  runSettings,
} from './capture-request.ts';
import { fingerprintOf } from './fingerprint.ts';
import { readReferenceTrace, readTrace, type CheckedModel, type Located } from './open-side.ts';
import { requireMemory } from './require-room.ts';
import { runOnEngine, type CandidateRunner, type ModelRun } from './run-candidate.ts';

/** What the candidate and its control are both held against. */
export interface Setting extends Pick<TraceEvidence, 'keeps' | 'onFirstWrong'> {
  request: DiagnosisRequest;
  config: RuntimeConfig;
  /** A checked model, or a trace that is read once a model is known. */
  reference: CheckedModel | Located;
  runCandidate?: CandidateRunner;
  task: Task;
}

export interface Examined extends ControlledRun, Examination {
  result: Conclusion;
  referenceSide: Side;
}

/** `loaded` names the weights that a trace's runtime loaded. */
export async function examineCandidate(
  candidate: Located,
  loaded: Located | null,
  setting: Setting,
): Promise<Examined> {
  const { reference, request, task } = setting;
  refuseNeedlessStatement(candidate, request);
  const source = 'model' in reference ? reference : null;
  const filesSide = candidate.kind === 'model' ? candidate : loaded;
  const inspected = filesSide && (await inspectFiles({ ...filesSide, report: request.report }, source, request, task));
  const { files, findings } = inspected ?? { files: null, findings: [] };
  const model = files?.model ?? source?.model;
  const hasTwin = !model && (await areTwinDumps(await locate(candidate.path), await locate(reference.path)));
  const options = { model, nameMap: request.nameMap, prompt: request.prompt, hasTwin };
  const trusted = source ? null : await readReferenceTrace(reference, options, task);

  let run: Pick<CandidateRun, 'trace' | 'engine' | 'model'> | null = null;
  let examination: Examination;
  try {
    if (inspected && !inspected.files) throw new FaultlineError('damaged-artifact', inspected.reason);
    if (candidate.kind === 'model' && files) {
      run = await runFiles(files, source?.model ?? null, trusted, setting);
    } else {
      run = { trace: await readTrace(candidate, options, task), engine: null };
    }
    run.trace = asStated(run.trace, request);
    // The runtime's own trace tests what pairing could only assume.
    const paired = run.engine ? inspected?.paired : undefined;
    examination = await examineRun({ ...run, files, findings, trusted, unpaired: paired?.unpaired }, setting);
    examination.result.coverage.skipped.push(...(paired?.comparison.skipped ?? []));
  } catch (error) {
    const followsFromDamage = error instanceof FaultlineError && DAMAGE_CODES.test(error.code) && hasErrors(findings);
    if (!followsFromDamage) throw error;
    examination = unrunnable(findings, error.message);
  }

  const weights = files && weightsOf(files.model);
  return {
    ...examination,
    format: files?.model.format ?? null,
    side: sideOf(candidate, run?.trace ?? null, { engine: run?.engine ?? null, weights }),
    referenceSide: sideOf(reference, trusted ?? examination.reference, {
      engine: source && (moduleRunnerOf(source.model.spec) ? 'transformers' : 'cpu'),
      weights: source && weightsOf(source.model),
    }),
  };
}

function refuseNeedlessStatement({ name, kind }: Located, { weights, activations }: DiagnosisRequest): void {
  if (kind !== 'model' || (weights === undefined && activations === undefined)) return;
  const message = `${name} is a model, which is run as it is stored. Leave out --weights and --activations: they are for a trace.`;
  throw new FaultlineError('usage', message);
}

/** What the request says of the runtime overrides what the trace says. */
function asStated(trace: Trace, { precision, weights, activations }: DiagnosisRequest): Trace {
  const stated = { precision, weights: weights && readWeightsLabel(weights).label, matmulRounding: activations };
  const given = Object.entries(stated).filter(([, value]) => value);
  return { ...trace, metadata: { ...trace.metadata, ...Object.fromEntries(given) } };
}

/** What stops a run of files that are damaged, or whose shapes or tokenizer are not the reference's. */
const DAMAGE_CODES = /^(damaged-artifact|different-model|not-a-model-file|missing-tensor|shape-mismatch|truncated)$/;

function weightsOf(model: Model): string | null {
  return model.fileType ?? commonestStorage(model);
}

export function sideOf({ name, kind }: Located, trace: Trace | null, known: Pick<Side, 'engine' | 'weights'>): Side {
  const wasRun = trace?.tokens || trace?.recordings.size;
  return {
    name,
    kind,
    engine: known.engine,
    runtime: trace?.metadata.runtime ?? (wasRun ? 'unknown runtime' : 'not run'),
    backend: trace?.metadata.backend,
    command: trace ? repeatableCommand(trace.metadata) : undefined,
    precision: trace?.metadata.precision ?? (trace ? precisionOfValues(trace) : 'f32'),
    weights: known.weights ?? trace?.metadata.weights ?? null,
  };
}

/** Runs a candidate model. Against a trace, it takes that trace's prompt and is fed its sampled tokens. */
async function runFiles(
  files: ComparedFiles,
  source: Model | null,
  trusted: Trace | null,
  setting: Setting,
): Promise<ModelRun> {
  const { request, config, runCandidate, task } = setting;
  const model = await applyModelPatch(files.model, config.model, (reference) => openModel(reference, task));
  const asked = askedPrompt(request, config);
  if (trusted) requireKnownPrompt(trusted, asked);
  const ofTrace = asked === undefined && trusted ? promptOf(trusted) : null;
  const { text, messages } = ofTrace ?? (await promptForRun(model, request, config, source ?? model));
  const capture = {
    prompt: text,
    messages,
    ...runSettings(request, config),
    // Against a trace, every row of its logits is compared.
    isForDiagnosis: !trusted,
    continuation: trusted ? continuationOf(trusted) : undefined,
  };
  const job = { path: files.path, patch: config.model, kernels: config.kernels, capture };
  return runOnEngine(model, job, { engine: request.engine ?? 'auto', runCandidate }, task);
}

interface CandidateRun {
  trace: Trace;
  engine: Side['engine'];
  /** What the engine ran. */
  model?: Model;
  files: ComparedFiles | null;
  findings: Finding[];
  trusted: Trace | null;
  unpaired?: Gap[];
}

async function examineRun(run: CandidateRun, setting: Setting): Promise<Examination> {
  const { trace, engine, files, findings, trusted, unpaired } = run;
  const { config, reference, task } = setting;
  const ownTokenizer = files && trusted && (await tryTokenizer(files.model)).tokenizer;
  const replayable = files && trusted && (await referenceFromTrace(trusted, files.model, ownTokenizer, task));
  const model = 'model' in reference ? reference.model : replayable?.model;
  if (!model) {
    const { compareTraces } = await import('../../core/diagnosis/two-traces/compare-traces.ts');
    const isAsInFiles = !patchesTheRun(config);
    // The files' own replay has left the reference trace, so agreement within the far wider allowances is no match.
    const unexplained = engine && isAsInFiles ? replayable?.unexplained : null;
    const setAside = (unexplained ? [unexplained] : []).map((at) => ({
      what: `The reference trace and a replay with the candidate's weights differ at ${place(at)}.`,
      next: 'Give the source model as --reference.',
    }));
    const pair = {
      candidate: trace,
      reference: trusted as Trace,
      tokenizer: ownTokenizer,
      storage: files && commonestStorage(files.model),
      findings,
      findingsApply: isAsInFiles,
      setAside,
    };
    return compareTraces(pair, task);
  }

  if (trace.tokens) {
    requireMemory(model, Math.min(trace.tokens.length, model.spec.maxPositions), ({ name }) =>
      trace.recordings.has(name),
    );
  }
  // A trace brings its own token IDs, so a model with no tokenizer will do.
  const { tokenizer } = await tryTokenizer(model);
  const prompt = engine || !tokenizer ? promptOf(trace) : await promptOfTrace(trace, model, setting);
  const opener = (path: string): Promise<Model> => openModel(path, task);
  const compared = files && trusted ? againstOwnPatch(files, model) : files;
  // A fix can take weights only from a reference that is a whole model.
  const referencePath = trusted || 'merged' in reference ? null : reference.path;
  const fixable = engine && compared ? { ...compared, patch: config.model, referencePath, openModel: opener } : null;
  const examination = await examineTrace(
    {
      trace,
      reference: model,
      tokenizer,
      prompt,
      isOurRun: engine !== null,
      setAside: replayable?.gaps ?? unpaired,
      files: compared,
      findings,
      fixable,
      referenceIsFromTrace: !!trusted,
      layers: setting.request.layers,
      ranOnCpu: engine === 'cpu' ? run.model : undefined,
      keeps: setting.keeps,
      fingerprintOf,
      onFirstWrong: setting.onFirstWrong,
    },
    task,
  );
  if (trusted) {
    examination.result.warnings.push(
      `Stages were replayed with ${files?.model.name}, as checked against the reference trace.`,
    );
  }
  return examination;
}

/** The reference is the candidate's own model with patches: the weights that those left alone are its own. */
function againstOwnPatch(files: ComparedFiles, reference: Model): ComparedFiles {
  const names = [...files.model.weights.keys()];
  const isKept = (name: string): boolean => reference.weights.get(name) === files.model.weights.get(name);
  return {
    ...files,
    correct: new Set(names.filter(isKept)),
    mismatched: new Set(names.filter((name) => !isKept(name))),
  };
}

/** The request's prompt, else the trace's own. */
async function promptOfTrace(trace: Trace, model: Model, { request, config }: Setting): Promise<Prompt | null> {
  const asked = askedPrompt(request, config);
  if (asked === undefined || (asked === trace.metadata.prompt && !request.chat)) return promptOf(trace);
  const prompt = await promptFor(model, asked, request);
  return prompt.messages ? { ...prompt, text: trace.metadata.prompt ?? prompt.text } : prompt;
}
