// The scales that adapters get merged at by mistake. A share is a scale over the right one.
import type { LoraSettings } from '../../formats/artifact.ts';
import { formatSetting } from '../../wording.ts';

interface KnownScale {
  name: string;
  of(lora: LoraSettings): number;
}

const FORMULAS: KnownScale[] = [
  { name: 'lora_alpha / r', of: ({ alpha, rank }) => alpha / rank },
  { name: 'lora_alpha / sqrt(r)', of: ({ alpha, rank }) => alpha / Math.sqrt(rank) },
];

export const KNOWN_SCALES: readonly KnownScale[] = [
  { name: 'no scaling', of: () => 1 },
  ...FORMULAS,
  { name: 'merged twice', of: ({ scale }) => 2 * scale },
  { name: 'lora_alpha alone', of: ({ alpha }) => alpha },
  { name: 'r / lora_alpha', of: ({ alpha, rank }) => rank / alpha },
];

export const SCALE_REMEDY = 'Merge the adapter once, at lora_alpha / r, or at lora_alpha / sqrt(r) with use_rslora.';
export const MISSING_REMEDY = "Apply every tensor of the adapter: look for names that the merge's own list lacks.";

export function shareOf(known: KnownScale, lora: LoraSettings): number {
  return known.of(lora) / lora.scale;
}

/** "at a scale of 1 (no scaling), where its config gives 2 (lora_alpha / r)". */
export function describeShare(lora: LoraSettings, share: number): string {
  const named = (scale: number, among: readonly KnownScale[]): string => {
    const names = among.filter(({ of }) => Math.abs(of(lora) / scale - 1) < 1e-6).map(({ name }) => name);
    return formatSetting(scale) + (names.length > 0 ? ` (${names.join(', or ')})` : '');
  };
  return `at a scale of ${named(share * lora.scale, KNOWN_SCALES)}, where its config gives ${named(lora.scale, FORMULAS)}`;
}
