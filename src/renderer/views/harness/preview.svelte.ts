import type { ConfigPreview } from '../../../core/api/harness.ts';
import { describeError, type ErrorInfo } from '../../../core/errors.ts';
import { api } from '../../host/api.ts';
import { draft } from './draft.svelte.ts';

const TYPING_PAUSE_MS = 350;

/** The draft as the host resolves it, kept up to date for as long as the component that makes it lives. */
export class Preview {
  /** The last one that resolved. */
  value = $state.raw<ConfigPreview | null>(null);
  error = $state.raw<ErrorInfo | null>(null);

  constructor() {
    $effect(() => {
      void [draft.command.value, draft.config.value, draft.patch.value];
      let isCurrent = true;
      const timer = setTimeout(async () => {
        try {
          const value = await api.harness.preview(draft.input());
          if (!isCurrent) return;
          this.value = value;
          this.error = null;
        } catch (error) {
          if (isCurrent) this.error = describeError(error);
        }
      }, TYPING_PAUSE_MS);
      return () => {
        isCurrent = false;
        clearTimeout(timer);
      };
    });
  }
}
