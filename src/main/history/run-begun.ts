import { channel } from 'node:diagnostics_channel';

export interface BegunRun {
  /** The history's folder. */
  folder: string;
  id: string;
}

/** Publishes a `BegunRun` within its thread, so that a run can be ended for a thread that dies. */
export const runBegun = channel('faultline:run-begun');
