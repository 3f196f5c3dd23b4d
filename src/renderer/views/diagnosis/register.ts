import Play from '@lucide/svelte/icons/play';
import Plus from '@lucide/svelte/icons/plus';
import Stethoscope from '@lucide/svelte/icons/stethoscope';
import { DEMOS } from '../../../core/diagnosis/demos.ts';
import { DIAGNOSIS_RUN } from '../../../core/diagnosis/result.ts';
import type { Contribution } from '../../shell/registry.ts';
import type { PythonSetup } from './python-setup.ts';
import type { DiagnosisAttempt } from './session.svelte.ts';

const session = (): Promise<typeof import('./session.svelte.ts')> => import('./session.svelte.ts');

export default {
  views: [
    {
      id: 'diagnosis',
      title: 'Diagnose',
      icon: Stethoscope,
      order: 10,
      followsParams: true,
      load: () => import('./Diagnosis.svelte'),
    },
  ],
  commands: [
    {
      id: 'diagnosis.new',
      title: 'New diagnosis',
      icon: Plus,
      shortcut: 'Mod+Shift+D',
      run: async () => (await session()).newDiagnosis(),
    },
    ...DEMOS.map(({ id, title, request }) => ({
      id: `demo.${id}`,
      title: `Demo: ${title}`,
      icon: Play,
      run: async () => (await session()).runRequest(request),
    })),
  ],
  runKinds: [{ kind: DIAGNOSIS_RUN, route: (run) => ({ view: 'diagnosis', params: { run } }) }],
  resumers: {
    diagnosis: async (attempt: DiagnosisAttempt, host) => (await session()).diagnose(attempt, host),
    pythonSetup: async (setup: PythonSetup, host) =>
      (await import('./python-setup.ts')).setUpPythonAndDiagnose(setup, host),
  },
} satisfies Contribution;
