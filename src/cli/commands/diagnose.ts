import { DEMOS } from '../../core/diagnosis/demos.ts';
import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import { readJsonArgument } from '../../main/config/read-config.ts';
import { runDiagnosis } from '../../main/diagnosis/run-diagnosis.ts';
import type { DiagnoseOptions } from '../arguments/diagnosis.ts';
import { EXIT, runCommand } from '../output.ts';
import { diagnosisText } from '../text/diagnosis.ts';

const EXIT_CODES = { match: EXIT.green, diverged: EXIT.red, inconclusive: EXIT.noAnswer };

export function runDiagnose(candidate: string, options: DiagnoseOptions): Promise<void> {
  return runCommand({ candidate, ...options }, async (task) => {
    const read = (json: string | undefined): Promise<unknown> | undefined =>
      json === undefined ? json : readJsonArgument(json);
    const request = {
      candidate,
      ...options,
      runtimeConfig: await read(options.runtimeConfig),
      nameMap: await read(options.nameMap),
    };
    const result = await runDiagnosis(request, {}, task);
    return { request, result, exitCode: EXIT_CODES[result.verdict], text: () => diagnosisText(result) };
  });
}

/** The demo is green where it finds the fault that it planted. */
export function runDemo(fault: string = DEMOS[0].id, { engine }: Pick<DiagnosisRequest, 'engine'>): Promise<void> {
  return runCommand({ fault, engine }, async (task) => {
    const demo = DEMOS.find(({ id }) => id === fault);
    if (!demo)
      throw new FaultlineError(
        'usage',
        `There is no demo "${fault}". Choose from ${DEMOS.map(({ id }) => id).join(', ')}.`,
      );
    const request = { ...demo.request, engine };
    const result = await runDiagnosis(request, {}, task);
    const heading = `${demo.title}. ${demo.description}\nThe demo model, run with ${JSON.stringify(request.runtimeConfig)}`;
    const exitCode = result.causes.some(({ confirmed }) => confirmed) ? EXIT.green : EXIT.noAnswer;
    return { request, result, exitCode, text: () => `${heading}\n\n${diagnosisText(result)}` };
  });
}
