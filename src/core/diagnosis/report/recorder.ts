import type { Trace } from '../../trace/trace.ts';
import { kernelAdvice } from './runtime-advice.ts';

/** What can be asked of the runtime that made a trace. Advice must not ask for more. */
export interface CaptureTool {
  /** Whether a runtime config makes it record more. */
  takesPatch: boolean;
  /** Whether it can record decode steps. */
  decodes: boolean;
  isSampled: boolean;
  /** Whether --model is accepted, and not yet given. */
  takesModel: boolean;
  /** Whether it has recorded every step that the runtime exposes. */
  recordsAll: boolean;
  /** What to try at a wrong stage, in the runtime's own words. May be empty. */
  adviceAt(name: string): string;
}

const RECORD_WHOLE = 'To see all of its values, diagnose its GGUF using --with llama.cpp.';

export function recorderOf({ metadata, recordings }: Trace, hasFiles: boolean): CaptureTool {
  const { runtime = '', origins, command } = metadata;
  const isSampled = [...recordings.values()].some(({ kind }) => kind === 'sampled');
  // llama.cpp's own tools, and its PyTorch hook, run only the prompt. So does an encoder.
  const isLog = /^(llama\.cpp|pytorch)$/i.test(runtime) || (isSampled && runtime.startsWith('llama.cpp'));
  const asksNoSteps = command?.[command.indexOf('--decode-steps') + 1] === '0';
  return {
    takesPatch: /^(faultline|doppler)/i.test(runtime),
    decodes: !isLog && (!origins || (asksNoSteps && recordings.has('logits'))),
    isSampled,
    takesModel: !hasFiles,
    recordsAll: origins !== undefined,
    adviceAt: (name) => (isLog && runtime.startsWith('llama.cpp') ? RECORD_WHOLE : kernelAdvice(metadata, name)),
  };
}
