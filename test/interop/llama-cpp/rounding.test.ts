// With FAULTLINE_WRITE_FIXTURES set, this also writes the fixture that `npm test` holds the same replay to.
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { sameItems } from '../../../src/core/compute/arrays.ts';
import { roundAsGgml } from '../../../src/core/diagnosis/judging/product-rounding.ts';
import { keepTokens } from '../../../src/core/trace/rows.ts';
import { denseRecording, type Trace } from '../../../src/core/trace/trace.ts';
import { converted } from '../../support/artifacts.ts';
import { diagnosisOf, keepOnly, loadTrace, saved, valuesOf } from '../../support/diagnosis.ts';
import { fixture, temporaryFolder } from '../../support/fixtures.ts';
import { llamaCpp, run } from '../transformers/record.ts';

/** Nodes that need no reordering, by the step that each is. The last layer keeps only one row. */
const NODES = {
  input_norm: 'attn_norm-N.MUL',
  v: 'Vcur-N.MUL_MAT',
  attention_core: 'kqv_out-N.RESHAPE',
  attention_output: 'attn_out-N.MUL_MAT',
  ffn_input: 'ffn_norm-N.MUL',
  ffn_output: 'ffn_out-N.MUL_MAT',
  layer_output: 'l_out-N.ADD',
};

async function wholeTrace(model: string, tokens: number[]): Promise<Trace> {
  const [folder, root] = [temporaryFolder(), join(llamaCpp!, '..')];
  const program = join(folder, 'save-tensors');
  const libraries = [`-L${root}/lib`, `-Wl,-rpath,${root}/lib`, '-lllama', '-lggml', '-lggml-base'];
  await run('c++', [join(import.meta.dirname, 'save-tensors.cpp'), `-I${root}/include`, ...libraries, '-o', program]);
  await run(program, [model, folder, ...tokens.map(String)]);
  const recordings = [0, 1].flatMap((layer) =>
    Object.entries(NODES).map(([step, node]) => {
      const bytes = readFileSync(join(folder, `${node.replace('N.', `${layer}.`)}.f32`));
      const values = new Float32Array(new Uint8Array(bytes).buffer);
      return [`layers.${layer}.${step}`, denseRecording(values, values.length / tokens.length)] as const;
    }),
  );
  const metadata = { runtime: 'llama.cpp', precision: 'f32', kvPrecision: 'f16', matmulRounding: 'ggml' } as const;
  return { tokens, recordings: new Map(recordings), metadata };
}

/** The products whose errors are checked, each with its input. The first layer's input is on a grid, and so has ties. */
const PRODUCTS = { 'layers.1.v': 'layers.1.input_norm', 'layers.1.attention_output': 'layers.1.attention_core' };

/** Leaves out a product's rows whose input lies on a tie, since each processor's kernel breaks those in its own way. */
function withoutTies(trace: Trace, dtype: string): Trace {
  const recordings = new Map(trace.recordings);
  for (const [output, input] of Object.entries(PRODUCTS)) {
    const matrix = { dtype, columns: recordings.get(input)!.width };
    const kept = keepTokens(recordings.get(output)!, (token) => {
      const row = valuesOf(trace, input).subarray(token * matrix.columns, (token + 1) * matrix.columns);
      return sameItems([...roundAsGgml(row, matrix)], [...roundAsGgml(row, matrix, true)]);
    });
    expect(kept?.rows.length, output).toBeGreaterThan(3);
    recordings.set(output, kept!);
  }
  return { ...trace, recordings };
}

describe.skipIf(!llamaCpp)("llama.cpp's rounding of a whole input is replayed", () => {
  test.each(['F16', 'Q8_0', 'Q4_0', 'Q4_K_M'])('for %s', async (type) => {
    let model = fixture('gguf', 'llama-q4_k_m.gguf');
    if (type !== 'Q4_K_M') {
      model = join(temporaryFolder(), 'model.gguf');
      await run(join(llamaCpp!, 'llama-quantize'), [await converted('demo', 'gguf', 'F16'), model, type]);
    }
    const trace = await wholeTrace(model, (await loadTrace('llama')).tokens!.slice(0, 12));
    const diagnose = (candidate: Trace) => diagnosisOf({ candidate: saved(candidate), reference: 'demo', model });
    expect((await diagnose(trace)).verdict).toBe('match');
    const { stages } = await diagnose(type === 'F16' ? trace : withoutTies(trace, type.replace('_M', '')));
    // Left to the tolerance, eight bits give 0.5%.
    for (const name of Object.keys(PRODUCTS)) {
      const { error } = stages.find((stage) => stage.name === name)!;
      expect(error, name).toBeLessThan(type === 'F16' ? 5e-4 : 2e-4);
    }
    if (type === 'Q4_K_M' && process.env.FAULTLINE_WRITE_FIXTURES) {
      const kept = keepOnly(trace, /layers\.0\.(input_norm|v|ffn_input|ffn_output)/);
      copyFileSync(saved(kept), fixture('traces', 'llama-q4_k_m.llama-cpp.safetensors'));
    }
  });
});
