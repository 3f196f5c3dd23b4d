import rules from '../../../kernels/variants.json' with { type: 'json' };
import type { KernelsConfig, KernelName, Variant } from '../config/kernels.ts';
import { FaultlineError } from '../errors.ts';

interface VariantRule {
  when: { adapter: 'software' | 'hardware' };
  use: Partial<Record<KernelName, Variant>>;
}

interface SelectedKernel {
  variant: Variant;
  /** The user's WGSL, where it replaces the built-in kernel. */
  source: string | null;
}

/** What the first fitting rule of kernels/variants.json gives an operation; else its plain variant. */
export function variantByRule(operation: KernelName, isSoftware: boolean): Variant {
  const adapter = isSoftware ? 'software' : 'hardware';
  const rule = (rules as VariantRule[]).find(({ when, use }) => when.adapter === adapter && operation in use);
  return rule?.use[operation] ?? 'thread';
}

/** `layer` is null outside the layers, which an entry limited to some layers never reaches. */
export function selectKernel(
  config: KernelsConfig,
  operation: KernelName,
  layer: number | null,
  isSoftware: boolean,
): SelectedKernel {
  const entry = config[operation];
  const applies = !entry?.layers || (layer !== null && entry.layers.includes(layer));
  const { variant = 'auto', file, source = null } = entry && applies ? entry : {};
  if (file !== undefined && source === null) {
    const message = `kernels.${operation}.file (${file}) cannot be read here. Put its text in kernels.${operation}.source.`;
    throw new FaultlineError('invalid-config', message, { operation, file });
  }
  if (variant !== 'auto') return { variant, source };
  // A replacement must be dispatched the same way on every adapter.
  return { variant: source === null ? variantByRule(operation, isSoftware) : 'thread', source };
}
