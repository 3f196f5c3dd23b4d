import { describeAdapter } from '../runner/adapter.ts';

/** Asked once for the window. An adapter that gives no device counts as none. */
export const windowAdapter = describeAdapter().catch(() => null);
