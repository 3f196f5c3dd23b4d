import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, resolve } from 'node:path';
import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import { valueAt } from '../../core/formats/json.ts';
import { diagnosisOf } from '../../core/history/run-contents.ts';
import { newId, verdictTone, type Run } from '../../core/history/run.ts';
import type { CheckRequest } from '../../core/integrity/check-result.ts';
import type { LoopTask, OpenRequest } from '../../core/investigation/actions.ts';
import { TITLE_LENGTH, type RunEvidence, type Fact, type Triage } from '../../core/investigation/entries.ts';
import * as model from '../../core/investigation/from-model-run.ts';
import { recogniseErrors } from '../../core/investigation/known-errors.ts';
import { wordsOf } from '../../core/investigation/loops/command-line.ts';
import { describeLoop } from '../../core/investigation/loops/describe-loop.ts';
import type { LoopResult } from '../../core/investigation/loops/loop-result.ts';
import type { Loop } from '../../core/investigation/loops/loop.ts';
import { readsSource } from '../../core/investigation/source.ts';
import { looksIrreversible } from '../../core/investigation/symptom.ts';
import { excerpt, oneLine, shorten } from '../../core/plain-text.ts';
import { completeTraces } from '../diagnosis/recall-traces.ts';
import { openHistory, type History } from '../history/history.ts';
import { requireFolder } from '../process/run-process.ts';
import { isOnSymptom, noteConditions } from './actions/evidence.ts';
import { describeFailure, factsOfNewLoop } from './actions/loop.ts';
import { removeSnapshots } from './git/snapshots.ts';
import { readGitState } from './git/source-state.ts';
import { parseLoop, runLoop } from './loops/run-loop.ts';
import { withSecretsByName } from './loops/secrets.ts';
import { projectRedactor } from './project-secrets.ts';
import { addFacts } from './store.ts';

/** What a run tells about its bug. */
interface Seed {
  triage: Partial<Triage>;
  facts: Fact[];
  isAboutSource: boolean;
}

type Conditions = Pick<RunEvidence, 'tree' | 'variables' | 'written'>;

/** Opens an investigation that holds all that can be measured of the failure. Returns its ID. */
export async function openInvestigation(request: OpenRequest, task: LoopTask): Promise<string> {
  const history = openHistory();
  const id = newId();
  try {
    return addFacts(history, id, await openingFacts(history, id, request, task)).id;
  } catch (error) {
    removeSnapshots(history, id);
    throw error;
  }
}

async function openingFacts(history: History, id: string, request: OpenRequest, task: LoopTask): Promise<Fact[]> {
  const { runId, loop, ...rest } = request;
  const given: Partial<Triage> = Object.fromEntries(
    Object.entries(rest).filter(([, value]) => value !== undefined && value !== ''),
  );
  let seed: Seed = { triage: {}, facts: [], isAboutSource: true };
  if (loop) {
    const irreversible = given.irreversible ?? looksIrreversible(parseLoop(loop));
    const conditions = await noteConditions(history, id, withSecretsByName(parseLoop(loop)));
    const run = await runLoop(history, loop, { rate: !irreversible }, task);
    seed = await fromLoopRun(history, id, history.requireRun(run.runId), given.symptom, await conditions.finish());
  } else if (runId) {
    const run = history.requireRun(runId);
    if (!run.result) {
      throw new FaultlineError('no-result', `Run ${run.id} has no result: it is ${run.status}. Run it again first.`);
    }
    // The fix will change the files from which its tensors could be computed again.
    const obstacle = await completeTraces(run, task);
    if (obstacle) task.onWarning?.(`${obstacle} The investigation holds those that it kept.`);
    seed =
      run.kind === 'loop' ? await fromLoopRun(history, id, run, given.symptom) : await fromModelRun(history, id, run);
  }

  const { symptom = '', folder = process.cwd(), ...known } = { ...seed.triage, ...given };
  const title = known.title ?? symptom.split('\n')[0];
  if (!title.trim()) throw new FaultlineError('bad-input', 'Say what goes wrong, or give a failing command or a run.');
  requireFolder(folder);
  const redactor = projectRedactor(history, resolve(folder));
  const recognised = recogniseErrors(symptom);
  const triage: Triage = {
    category: recognised.category ?? 'logic',
    severity: 'medium',
    irreversible: false,
    tags: recognised.tags,
    ...known,
    title: shorten(redactor.text(title), TITLE_LENGTH),
    symptom,
    folder: resolve(folder),
  };
  const git = seed.isAboutSource ? await readGitState(triage.folder, redactor) : null;
  return redactor.value<Fact[]>([{ type: 'opened', triage, git }, ...seed.facts]);
}

/** For a run that is already made. */
async function presentConditions(history: History, id: string, loop: Loop): Promise<Conditions> {
  return (await noteConditions(history, id, loop)).finish();
}

async function fromLoopRun(
  history: History,
  id: string,
  run: Run,
  stated: string | undefined,
  conditions?: Conditions,
): Promise<Seed> {
  const loop = parseLoop(valueAt(run.request, ['loop']));
  const result = run.result as LoopResult;
  const { verdict, runs, failures, output, modelRunId } = result;
  const evidence = {
    runId: run.id,
    verdict,
    runs,
    failures,
    modelRunId,
    onSymptom: isOnSymptom(loop, result, false),
    ...(conditions ?? (await presentConditions(history, id, loop))),
  };
  const facts = factsOfNewLoop(stated ?? '', loop, evidence, result);
  const symptom = failures > 0 ? describeFailure(loop, output) : '';
  const { category, tags } = recogniseErrors(failures > 0 ? excerpt(output, 200) : '');
  const title = stated ?? (symptom || describeLoop(loop));
  return {
    triage: {
      title,
      symptom,
      folder: loop.folder,
      irreversible: looksIrreversible(loop),
      tags,
      ...(category && { category }),
    },
    facts,
    isAboutSource: readsSource(loop),
  };
}

/** The arguments after `faultline` that make the run again; null where it does not say. */
function argumentsOf(run: Run): string[] | null {
  const diagnosis = diagnosisOf(run);
  if (diagnosis) return model.diagnoseArguments(run.request as DiagnosisRequest, diagnosis);
  const commandLine = valueAt(run.result, ['commandLine']);
  if (typeof commandLine === 'string') return wordsOf(commandLine).slice(1);
  return run.kind === 'check' ? model.checkArguments(run.request as CheckRequest) : null;
}

/** Where the run was made; but a window starts in the home or root folder, and there the model's own says more. */
function folderOf(run: Run, words: readonly string[]): string {
  const { folder } = run.environment;
  const isTelling = existsSync(folder) && folder !== homedir() && folder !== dirname(folder);
  const usesRelativePaths = words.some((word) => !isAbsolute(word) && existsSync(resolve(folder, word)));
  if (isTelling || usesRelativePaths) return folder;
  const firstPath = words.find((word) => isAbsolute(word) && existsSync(word));
  return firstPath ? dirname(firstPath) : process.cwd();
}

async function fromModelRun(history: History, id: string, run: Run): Promise<Seed> {
  const { id: runId, result } = run;
  const command = argumentsOf(run);
  const folder = folderOf(run, command ?? []);
  const summary = valueAt(result, ['summary']);
  const symptom = typeof summary === 'string' ? oneLine(summary) : model.describeModelResult(result).trim();
  const facts: Fact[] = [{ type: 'attached', runId, title: run.title }];
  if (command) {
    const loop: Loop = {
      kind: 'faultline',
      command,
      folder,
      symptom: model.modelSymptom(result),
      symptomNeedsFailure: true,
    };
    facts.push({ type: 'loop', loop });
    if (verdictTone(run.verdict) === 'red') {
      const evidence: RunEvidence = {
        runId,
        verdict: 'red',
        runs: 1,
        failures: 1,
        onSymptom: true,
        modelRunId: runId,
        ...(await presentConditions(history, id, loop)),
      };
      facts.push({ type: 'ran', evidence, changed: [] });
    }
  }
  for (const { confirmed, ...hypothesis } of model.seedHypotheses(result)) {
    facts.push({ type: 'hypothesis', ...hypothesis, confirmedBy: confirmed ? runId : undefined });
  }
  const triage = {
    title: run.title,
    symptom,
    folder,
    severity: 'high' as const,
    category: model.modelCategory(result),
    tags: model.modelTags(result),
  };
  return { triage, facts, isAboutSource: false };
}
