// What Faultline's own Python costs, and the errors that offer it.
import type { PythonOffer, TorchBuild } from '../../core/api/python.ts';
import { FaultlineError } from '../../core/errors.ts';
import { formatBytes } from '../../core/wording.ts';

const DISK_BYTES = { cpu: 1.2e9, cuda: 6e9 };

/** Elsewhere, PyPI's build of torch is the one for the CPU. */
export const PYPI_TORCH_HAS_CUDA = process.platform === 'linux';

export function pythonOffer(torch: TorchBuild): PythonOffer {
  return { torch, diskBytes: torch === 'pypi' && PYPI_TORCH_HAS_CUDA ? DISK_BYTES.cuda : DISK_BYTES.cpu };
}

export function errorWithOffer(code: string, problem: string, torch: TorchBuild): FaultlineError {
  const offer = pythonOffer(torch);
  const command = `faultline setup python${torch === 'cpu' ? '' : ` --torch ${torch}`}`;
  const remedy = `Faultline can make a Python of its own, which takes about ${formatBytes(offer.diskBytes)}: ${command}`;
  return new FaultlineError(code, `${problem}\n${remedy}`, { pythonOffer: offer });
}
