import type { Target } from './inputs.ts';
import { INVESTIGATION_TARGETS } from './targets/investigations.ts';
import { MODEL_TARGETS } from './targets/models.ts';
import { TRACE_TARGETS } from './targets/traces.ts';

export const TARGETS: Record<string, Target> = { ...MODEL_TARGETS, ...TRACE_TARGETS, ...INVESTIGATION_TARGETS };
