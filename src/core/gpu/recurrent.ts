// The operations that carry a state from one token to the next.
import { VALUE_BYTES } from '../memory-budget.ts';
import type { DeltaRuleSpec } from '../model/graph/settings.ts';
import type { ModelSpec } from '../model/spec.ts';
import { onceFor } from '../once.ts';
import type { Commands } from './commands.ts';
import { itemWorkgroups } from './geometry.ts';
import { kernelFor, kvDivisor, mapValues, newTensor, type KernelSite, type GpuTensor } from './operations.ts';

export function carriesState({ stages }: ModelSpec): boolean {
  return stages.some(({ operation }) => operation === 'convolution' || operation === 'delta_rule');
}

/** Some of a state's heads, where all are above the binding limit. */
interface StatePart {
  buffer: GPUBuffer;
  firstHead: number;
  heads: number;
}

/** Each stage's state. Unlike a KV cache, it holds only the present, so no token can be taken back out of it. */
export class States {
  readonly #commands: Commands;
  readonly #byStage = new Map<string, StatePart[]>();

  constructor(commands: Commands) {
    this.#commands = commands;
  }

  /** The state that the tokens before `firstToken` left: zeros, where there are none. */
  before(firstToken: number, name: string, heads: number, headValues: number): StatePart[] {
    const parts = onceFor(this.#byStage, name, () => this.#create(name, heads, headValues * VALUE_BYTES));
    if (firstToken === 0) for (const { buffer } of parts) this.#commands.clear(buffer);
    return parts;
  }

  #create(name: string, allHeads: number, headBytes: number): StatePart[] {
    const { buffers } = this.#commands;
    const partHeads = buffers.rowsPerBinding(headBytes, `A part of the state of ${name}`);
    const parts: StatePart[] = [];
    for (let firstHead = 0; firstHead < allHeads; firstHead += partHeads) {
      const heads = Math.min(partHeads, allHeads - firstHead);
      parts.push({ buffer: buffers.create('storage', heads * headBytes, `state of ${name}`), firstHead, heads });
    }
    return parts;
  }
}

/** `history` holds the `taps - 1` rows before the input. It then holds those before the next. */
export function convolve(
  site: KernelSite,
  input: GpuTensor,
  { taps, ...storage }: { taps: number; history: GPUBuffer; factors: GPUBuffer; bias: GPUBuffer },
): GpuTensor {
  const { commands } = site;
  const { rows: tokens, width } = input;
  const output = mapValues(site, 'convolution', input, { tokens, width, taps }, storage);

  const rowBytes = width * VALUE_BYTES;
  const freshBytes = Math.min(tokens, taps - 1) * rowBytes;
  const keptBytes = (taps - 1) * rowBytes - freshBytes;
  if (keptBytes > 0) {
    // A buffer cannot be copied onto itself.
    const kept = commands.output(keptBytes);
    commands.copy(storage.history, freshBytes, kept, 0, keptBytes);
    commands.copy(kept, 0, storage.history, 0, keptBytes);
  }
  commands.copy(input.buffer, tokens * rowBytes - freshBytes, storage.history, keptBytes, freshBytes);
  return output;
}

/** Moves `state` on past the inputs' tokens. */
export function applyDeltaRule(
  site: KernelSite,
  [qkv, decays, strengths]: GpuTensor[],
  { keyHeads, valueHeads, keyDim, valueDim, kvMapping }: DeltaRuleSpec,
  { logRates, bias, state }: { logRates: GPUBuffer; bias: GPUBuffer; state: StatePart[] },
): GpuTensor {
  const kernel = kernelFor(site, 'delta_rule');
  const output = newTensor(site, qkv.rows, valueHeads * valueDim);
  const params = {
    tokens: qkv.rows,
    key_heads: keyHeads,
    value_heads: valueHeads,
    key_dim: keyDim,
    value_dim: valueDim,
    kv_divisor: kvDivisor(kvMapping, valueHeads, keyHeads),
  };
  const inputs = { qkv: qkv.buffer, decays: decays.buffer, strengths: strengths.buffer, log_rates: logRates, bias };
  for (const { buffer, firstHead, heads } of state) {
    site.commands.dispatch(
      kernel,
      itemWorkgroups(kernel.variant, heads * valueDim),
      { ...params, first_head: firstHead, part_heads: heads },
      { ...inputs, state: buffer, output: output.buffer },
    );
  }
  return output;
}
