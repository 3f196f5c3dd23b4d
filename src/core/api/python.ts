import type { ErrorInfo } from '../errors.ts';

/** `pypi` is the build that `pip install torch` gives. Only on Linux does it differ: there it brings CUDA. */
export type TorchBuild = 'cpu' | 'pypi';

/** A Python that Faultline could make. An error that this would fix has it as `details.pythonOffer`. */
export interface PythonOffer {
  torch: TorchBuild;
  /** Roughly. */
  diskBytes: number;
}

export function pythonOfferIn(error: ErrorInfo | null): PythonOffer | undefined {
  return error?.details.pythonOffer as PythonOffer | undefined;
}
