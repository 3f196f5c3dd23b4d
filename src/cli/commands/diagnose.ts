import { DEMOS } from '../../core/diagnosis/demos.ts';
import { DIAGNOSIS_RUN } from '../../core/diagnosis/result.ts';
import { runDiagnosis } from '../../main/diagnosis/run-diagnosis.ts';
import { exporting } from '../exporting.ts';
import type { DiagnoseOptions } from '../options.ts';
import { EXIT, runCommand, usageError } from '../output.ts';
import { offeringPython } from '../python-offer.ts';
import { readJsonFlag } from '../read-json.ts';
import { askingBeforeRemote } from '../remote-consent.ts';
import { diagnosisText } from '../text/diagnosis.ts';

const EXIT_CODES = { match: EXIT.green, diverged: EXIT.red, inconclusive: EXIT.noAnswer };

export function diagnose(
  candidate: string,
  { verbose, export: paths, overwrite, ...options }: DiagnoseOptions,
): Promise<void> {
  const typed = { kind: DIAGNOSIS_RUN, request: { candidate, ...options } };
  return runCommand(typed.request, (task) =>
    exporting({ export: paths, overwrite }, typed, task, async () => {
      const request = {
        candidate,
        ...options,
        reference: options.reference ?? '',
        runtimeConfig: await readJsonFlag(options.runtimeConfig),
        nameMap: await readJsonFlag(options.nameMap),
      };
      const result = await askingBeforeRemote(task, (allowRemote) =>
        offeringPython(task, () => runDiagnosis(allowRemote ? { ...request, allowRemote } : request, {}, task)),
      );
      return { request, result, exitCode: EXIT_CODES[result.verdict], text: () => diagnosisText(result, { verbose }) };
    }),
  );
}

/** The demo is green where it finds the fault that it planted. */
export function demo(
  fault: string = DEMOS[0].id,
  { engine, verbose }: Pick<DiagnoseOptions, 'engine' | 'verbose'>,
): Promise<void> {
  return runCommand({ fault, engine }, async (task) => {
    const chosen = DEMOS.find(({ id }) => id === fault);
    if (!chosen) throw usageError(`There is no demo "${fault}". Choose from ${DEMOS.map(({ id }) => id).join(', ')}.`);
    const request = { ...chosen.request, engine };
    const result = await runDiagnosis(request, {}, task);
    const heading = `${chosen.title}. ${chosen.description}\nThe demo model, run with ${JSON.stringify(request.runtimeConfig)}`;
    const exitCode = result.causes.some(({ confirmed }) => confirmed) ? EXIT.green : EXIT.noAnswer;
    return { request, result, exitCode, text: () => `${heading}\n\n${diagnosisText(result, { verbose })}` };
  });
}
