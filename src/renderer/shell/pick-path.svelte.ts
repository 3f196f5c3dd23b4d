import type { PathDialog } from '../../core/api/files.ts';
import { api, system } from '../host/api.ts';

/** What the in-page file browser is being asked for. */
export const pathPicker = $state<{ request: (PathDialog & { finish(path: string | null): void }) | null }>({
  request: null,
});

/** Asks for a path on the host's machine. Null where the user cancels. */
export async function pickPath(dialog: PathDialog): Promise<string | null> {
  // Only macOS has a native dialog that offers files and folders together.
  const hasNative = system.host === 'electron' && (dialog.kind !== 'any' || system.platform === 'darwin');
  if (hasNative) return api.files.showNativeDialog(dialog);
  const path = await new Promise<string | null>((finish) => (pathPicker.request = { ...dialog, finish }));
  pathPicker.request = null;
  return path;
}
