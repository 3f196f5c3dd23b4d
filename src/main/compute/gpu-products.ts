import type { DiagnosisResult } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import { Assistant, type Multiplier, type Policy } from '../../core/reference/assistant.ts';
import { withAssistant } from '../../core/reference/matmul.ts';
import type { Dawn } from '../gpu/dawn.ts';

const VARIABLE = 'FAULTLINE_GPU_PRODUCTS';

/** Sending a matrix takes about as long as multiplying a few hundred tokens by it. */
const AUTO: Policy = { leastTokens: 256, leastMultiplications: 5e8, mustBeFaster: true };
/** For trying an adapter out, a software one too, on a model of any size. */
const FORCED: Policy = { leastTokens: 8, leastMultiplications: 1, mustBeFaster: false };

function policyFor(engine: string | undefined): Policy | null {
  const choice = process.env[VARIABLE] || 'auto';
  if (choice === 'auto') return engine === 'cpu' ? null : AUTO;
  if (choice === 'force') return FORCED;
  if (choice === 'off') return null;
  throw new FaultlineError('usage', `${VARIABLE} is ${JSON.stringify(choice)}. Set it to auto, off or force.`);
}

/**
 * Runs a diagnosis with its large products on an adapter, where one is there, and says so in its result. If the adapter
 * fails a check, nothing that it gave is kept: `diagnose` is called again, with the CPU alone.
 */
export async function withGpuProducts<Found extends { result: DiagnosisResult }>(
  engine: string | undefined,
  diagnose: () => Promise<Found>,
): Promise<Found> {
  const policy = policyFor(engine);
  if (!policy) return diagnose();
  const opened: { dawn?: Dawn | null } = {};
  const assistant = new Assistant(async (): Promise<Multiplier | null> => {
    opened.dawn = await (await import('../gpu/dawn.ts')).openDawn({ hardwareOnly: policy !== FORCED });
    return opened.dawn && (await import('../../core/gpu/reference-product.ts')).createMultiplier(opened.dawn.device);
  }, policy);

  const [outcome] = await Promise.allSettled([withAssistant(assistant, diagnose)]);
  opened.dawn?.close();
  const adapter = opened.dawn?.deviceInfo.name ?? 'The GPU';
  const { accepted, fault } = assistant;
  const isTainted = fault !== null && accepted > 0;
  if (outcome.status === 'rejected' && !isTainted) throw outcome.reason;
  const found = outcome.status === 'fulfilled' && !isTainted ? outcome.value : await diagnose();

  const { reference, warnings } = found.result;
  if (fault !== null) {
    const remedy = isTainted ? 'the diagnosis was made again, with the CPU alone as the reference' : 'the CPU did them';
    const warning = `${adapter} was to do the reference's large products, and ${fault}. So ${remedy}. ${VARIABLE}=off leaves it out.`;
    return { ...found, result: { ...found.result, warnings: [...warnings, warning] } };
  }
  if (accepted > 0) return { ...found, result: { ...found.result, reference: { ...reference, productsOn: adapter } } };
  if (policy !== FORCED || opened.dawn !== null) return found;
  const warning = `${VARIABLE} is force, but there is no WebGPU adapter here, so the CPU did the reference's products.`;
  return { ...found, result: { ...found.result, warnings: [...warnings, warning] } };
}
