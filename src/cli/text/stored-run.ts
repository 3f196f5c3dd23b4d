import { checkOf, diagnosisOf } from '../../core/history/run-contents.ts';
import type { Run } from '../../core/history/run.ts';
import { checkText } from './artifacts.ts';
import { diagnosisText } from './diagnosis.ts';

/** All that --verbose would have printed. Empty for a run that is neither a check nor a diagnosis. */
export function verdictText(run: Run): string {
  const [check, diagnosis] = [checkOf(run), diagnosisOf(run)];
  if (check) return checkText({ warnings: [], ...check }, { verbose: true });
  return diagnosis ? diagnosisText(diagnosis, { verbose: true }) : '';
}
