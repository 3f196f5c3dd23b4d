import type { Api } from '../../../core/api/api.ts';
import type { TorchBuild } from '../../../core/api/python.ts';
import { kept } from '../../host/kept.ts';
import { machine } from '../../shell/machine.svelte.ts';
import { currentRoute } from '../../shell/navigation.svelte.ts';
import { notify } from '../../shell/toasts.svelte.ts';
import { diagnose, diagnosisJob, session, type DiagnosisAttempt } from './session.svelte.ts';

export interface PythonSetup {
  torch: TorchBuild;
  /** The diagnosis that lacked it. */
  attempt: DiagnosisAttempt;
}

/** `host` is given for a setup that began before a reload. */
export async function setUpPythonAndDiagnose(setup: PythonSetup, host?: Api): Promise<void> {
  const { torch, attempt } = setup;
  session.outcomePlace = attempt.place;
  session.lastAttempt = attempt;
  const made = await diagnosisJob.run('Setting up Python', (task) =>
    (host ?? kept('pythonSetup', setup)).diagnosis.setUpPython(torch, task),
  );
  if (made) machine.look();
  const isInView = currentRoute().view === 'diagnosis' && session.showsOutcome;
  if (made) await diagnose(attempt);
  else if (diagnosisJob.error && !isInView) notify(diagnosisJob.error.message, 'bad');
}
