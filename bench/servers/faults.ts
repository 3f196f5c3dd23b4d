// Faults that llama-server makes itself: by its own flags, or from a file that is not the one that it is said to run.
import { readFileSync, writeFileSync } from 'node:fs';
import type { CauseId } from '../../src/core/diagnosis/cause-ids.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { locate } from '../../src/main/files/disk.ts';

export interface Fault {
  name: string;
  /** The right answers. None, for a fault that no cause describes. */
  causes: CauseId[];
  /** That of the cause's parameter. */
  value?: number;
  flags: string[];
  /** Served in place of the correct file. */
  file?: string;
}

interface Planting {
  file: string;
  /** Where a changed copy may go. */
  copy: string;
  /** Log-uniform. */
  between(low: number, high: number): number;
}

export const FAULT_KINDS: ((planting: Planting) => Promise<Fault>)[] = [
  async ({ file, between }) => {
    const { setting } = await headerOf(file);
    const base = Math.round(setting('rope.freq_base') * between(2, 30) ** (between(0.5, 2) < 1 ? -1 : 1));
    return {
      name: `RoPE base ${base}`,
      causes: ['rope-theta'],
      value: base,
      flags: ['--rope-freq-base', String(base)],
    };
  },
  async ({ file, between }) => {
    const epsilon = between(3e-4, 3e-2).toPrecision(2);
    const key = `${(await headerOf(file)).architecture}.attention.layer_norm_rms_epsilon`;
    return {
      name: `epsilon ${epsilon}`,
      causes: ['norm-epsilon'],
      value: Number(epsilon),
      flags: ['--override-kv', `${key}=float:${epsilon}`],
    };
  },
  async ({ between }) => {
    const factor = between(1.1, 4).toFixed(2);
    return {
      name: `linear RoPE scaling ${factor}`,
      causes: ['rope-scaling'],
      value: Number(factor),
      flags: ['--rope-scaling', 'linear', '--rope-scale', factor],
    };
  },
  async ({ file, copy, between }) => {
    const [factor, norm] = [between(0.6, 0.9), between(0.5, 2) < 1 ? 'attn_norm' : 'ffn_norm'];
    await scaleNorms(file, copy, norm, factor);
    return { name: `later ${norm} weights times ${factor.toFixed(2)}`, causes: [], flags: [], file: copy };
  },
];

async function headerOf(file: string) {
  const artifact = await openArtifact(await locate(file));
  if (artifact.format !== 'gguf') throw new Error(`${file} is no GGUF.`);
  const architecture = String(artifact.metadata.get('general.architecture'));
  const setting = (key: string) => Number(artifact.metadata.get(`${architecture}.${key}`));
  return { artifact, architecture, setting };
}

/** In the second half of the layers. Norms are F32 in every GGUF. */
async function scaleNorms(file: string, copy: string, norm: string, factor: number) {
  const { artifact, setting } = await headerOf(file);
  const contents = readFileSync(file);
  for (let layer = setting('block_count') >> 1; layer < setting('block_count'); layer++) {
    const { bytes } = artifact.tensors.get(`blk.${layer}.${norm}.weight`)!;
    const start = contents.indexOf(await bytes.read(0, bytes.size));
    for (let at = start; at < start + bytes.size; at += 4) contents.writeFloatLE(factor * contents.readFloatLE(at), at);
  }
  writeFileSync(copy, contents);
}
