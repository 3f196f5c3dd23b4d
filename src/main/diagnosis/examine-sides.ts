// Opens the reference, and holds the candidate and its control against it.
import { parseLayers } from '../../core/diagnosis/against-model/chosen-layers.ts';
import { judgeControl, withoutControl } from '../../core/diagnosis/report/control.ts';
import { withModules } from '../../core/diagnosis/report/name-modules.ts';
import { overflowWarnings } from '../../core/diagnosis/report/phrases.ts';
import type { DiagnosisResult } from '../../core/diagnosis/result.ts';
import type { RunTraces } from '../../core/history/kept-traces.ts';
import { shownRowOf } from './examine-batch.ts';
import type { Examined, Setting } from './examine-candidate.ts';
import { lookAhead } from './look-ahead.ts';
import { openReference, type CheckedModel } from './open-side.ts';
import { examineControl, examineInRuntime } from './recorded-side.ts';
import type { DiagnosisSides } from './sides.ts';

export interface Diagnosis {
  result: DiagnosisResult;
  traces: RunTraces;
}

type SharedSetting = Omit<Setting, 'reference'> & Required<Pick<Setting, 'onFirstWrong'>>;

export async function examineSides(sides: DiagnosisSides, setting: SharedSetting): Promise<Diagnosis> {
  const { request, task } = setting;
  if (sides.isRanged) {
    const { withRangedReference } = await import('./ranged-reference.ts');
    const ranged = { name: sides.reference.name, candidate: sides.candidate, request };
    return withRangedReference(ranged, (source) => examineAgainst(source, sides, setting), task);
  }
  const { candidate, reference } = await lookAhead(sides, setting, task);
  const source = reference.kind === 'model' ? await openReference(reference, request, task) : null;
  return examineAgainst(source, { ...sides, candidate }, setting);
}

/** `source` is null where the reference is a trace. */
async function examineAgainst(
  source: CheckedModel | null,
  { candidate, reference, loaded, control }: DiagnosisSides,
  setting: SharedSetting,
): Promise<Diagnosis> {
  const { layers } = setting.request;
  // A wrong number is refused before the candidate is run.
  if (source && layers !== undefined) parseLayers(layers, source.model.spec);
  const worst = await examineInRuntime(candidate, loaded, { ...setting, reference: source ?? reference });
  const { examined, batch } = worst;
  const controlRun =
    control && (await examineControl(await shownRowOf(control, worst), controlSetting(worst.setting, examined)));
  if (source?.path === candidate.path) {
    examined.result.coverage.skipped.push("The candidate's files, since they are the reference too.");
  }
  return {
    result: {
      ...examined.result,
      ...(source && { stages: withModules(examined.result.stages, source.model) }),
      control: controlRun ? judgeControl(examined, controlRun) : withoutControl(examined),
      warnings: [...overflowWarnings(examined.result, examined.side), ...examined.result.warnings],
      candidate: examined.side,
      reference: examined.referenceSide,
      ...(batch && { batch }),
    },
    traces: { candidate: examined.candidate, expected: examined.expected, reference: examined.reference },
  };
}

/** A control is run on the candidate's own prompt. What was stated of the candidate alone does not hold for it. */
function controlSetting(setting: Setting, { candidate }: Examined): Setting {
  const { request } = setting;
  const prompt = request.prompt ?? (request.chat ? undefined : candidate.metadata.prompt);
  const promptTokens = prompt === undefined ? request.promptTokens : undefined;
  const unstated = { precision: undefined, weights: undefined, activations: undefined, report: undefined };
  return { ...setting, onFirstWrong: undefined, request: { ...request, prompt, promptTokens, ...unstated } };
}
