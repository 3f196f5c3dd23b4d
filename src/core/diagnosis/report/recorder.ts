import type { Trace } from '../../trace/trace.ts';

/** What can be asked of the runtime that made a trace. Advice must not ask for more. */
export interface CaptureTool {
  /** Whether a runtime config makes it record more. */
  takesPatch: boolean;
  /** Whether it can record decode steps. */
  decodes: boolean;
  isSampled: boolean;
  /** Whether --model is accepted, and not yet given. */
  takesModel: boolean;
}

export function recorderOf({ metadata: { runtime = '' }, recordings }: Trace, hasFiles: boolean): CaptureTool {
  const isSampled = [...recordings.values()].some(({ kind }) => kind === 'sampled');
  return {
    takesPatch: /^(faultline|doppler)/i.test(runtime),
    // llama.cpp's own tools, and its PyTorch hook, run only the prompt.
    decodes: !(isSampled && /^(llama\.cpp|pytorch)/i.test(runtime)) && !/^(llama\.cpp|pytorch)$/i.test(runtime),
    isSampled,
    takesModel: !hasFiles,
  };
}
