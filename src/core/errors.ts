/** A failure that the user can act on. `code` is stable for scripts; `message` says what to do next. */
export class FaultlineError extends Error {
  readonly code: string;
  readonly details: Record<string, unknown>;

  constructor(code: string, message: string, details: Record<string, unknown> = {}) {
    super(message);
    this.name = 'FaultlineError';
    this.code = code;
    this.details = details;
  }
}

/** An error as plain data, for JSON output and for crossing a thread or process. */
export interface ErrorInfo {
  code: string;
  message: string;
  details: Record<string, unknown>;
}

export function describeError(error: unknown): ErrorInfo {
  if (error instanceof FaultlineError) return { code: error.code, message: error.message, details: error.details };
  if (!(error instanceof Error)) return { code: 'internal', message: String(error), details: {} };
  if (error.name === 'AbortError') return { code: 'cancelled', message: 'Cancelled.', details: {} };
  // The system refused, as with a full disk. Its message names the call and the file, and a stack would add nothing.
  if ('syscall' in error) return { code: 'system', message: error.message, details: {} };
  return { code: 'internal', message: error.message, details: { stack: error.stack } };
}

/** Gives the error where the input is at fault, and throws any other. */
export async function orFailure<Result>(work: Promise<Result>): Promise<Result | FaultlineError> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof FaultlineError) return error;
    throw error;
  }
}
