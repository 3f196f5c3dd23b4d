import { createContext } from 'svelte';
import { Draft } from '../../../shell/draft.svelte.ts';

const [investigationId, setInvestigationId] = createContext<string>();
export { setInvestigationId };

/** The fields of one of an investigation's forms, kept while another tab or view is shown. `initial` is read once. */
export function formDraft<Fields extends object>(name: string, initial: () => Fields): Draft<Fields> {
  return new Draft(`investigation.${investigationId()}.${name}`, initial());
}
