// Which models go the general way, with no family.
import type { Artifact, SafetensorsArtifact } from '../../formats/artifact.ts';
import { statedPacking } from '../../formats/packed/unpack.ts';

/** The codes of the errors for what our own families cannot compute, and Transformers may. */
export const LACKS_FAMILY = ['unsupported-architecture', 'unsupported-setting'];

/** Whether it has a config, and weights that are not packed. */
export function isPlainCheckpoint(
  artifact: Artifact,
): artifact is SafetensorsArtifact & { config: Record<string, unknown> } {
  if (artifact.format !== 'safetensors' || !artifact.config) return false;
  return !statedPacking(artifact.config);
}
