import { app, dialog } from 'electron';
import { describeError } from '../../../core/errors.ts';

/** Ends an app that cannot show the workbench. */
export function fail(error: unknown): void {
  console.error(error);
  // The `faultline` command shows stderr and offers the browser; an installed app has nobody to do that.
  if (app.isPackaged) dialog.showErrorBox('Faultline could not start', describeError(error).message);
  app.exit(1);
}
