// Records SmolLM2 at Q4_K_M in llama.cpp: as it is, and with one layer's attention output 10% too small.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { place } from '../../src/core/diagnosis/labels.ts';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { withScratchFolder } from '../../src/main/files/scratch.ts';
import { quantizedCopies, writeScaled } from '../causes/logs.ts';

const SOURCE = 'hf:HuggingFaceTB/SmolLM2-135M-Instruct';
const PROMPT = 'The capital of France is Paris, and in 1889 it built';
const FACTOR = 0.9;

const { values: options } = parseArgs({
  options: {
    /** A Q4_K_M file of it. Without one, it is converted and quantized. */
    file: { type: 'string' },
    /** llama.cpp's own, as in --flags="-ngl 99". */
    flags: { type: 'string', default: '' },
    /** The layer of each run's fault. */
    layers: { type: 'string', default: 'none,2,15,28' },
  },
});

await withScratchFolder(async (folder) => {
  const correct = options.file ?? (await quantizedCopies(folder, SOURCE)).Q4_K_M;
  const scaled = join(folder, 'scaled.gguf');
  for (const layer of options.layers.split(',')) {
    const isCorrect = layer === 'none';
    if (!isCorrect) await writeScaled(correct, scaled, 'attn_output', (index) => index === Number(layer), FACTOR);
    const { result } = await diagnose({
      candidate: isCorrect ? correct : scaled,
      reference: SOURCE,
      model: correct,
      with: 'llama.cpp',
      arguments: options.flags.split(' ').filter(Boolean),
      prompt: PROMPT,
      decodeSteps: 1,
    });
    const { verdict, firstDivergence, gaps, candidate, summary } = result;
    const found = firstDivergence ? ` at ${place(firstDivergence)}` : '';
    console.log(`${candidate.backend}, fault in ${layer}: ${verdict}${found}, with ${gaps.length} gaps. ${summary}`);
  }
});
