import { readFileSync } from 'node:fs';
import { zipSync } from 'fflate';
import { promptOf } from '../../../src/core/diagnosis/evidence.ts';
import { examineTrace } from '../../../src/core/diagnosis/examine.ts';
import { memorySource } from '../../../src/core/formats/byte-source.ts';
import { importTrace } from '../../../src/core/importers/import-trace.ts';
import type { Model } from '../../../src/core/model/model.ts';
import { once } from '../../../src/core/once.ts';
import { readTraceFile, writeTraceFile } from '../../../src/core/trace/trace-file.ts';
import type { DenseRecording, Trace } from '../../../src/core/trace/trace.ts';
import { openModel } from '../../../src/main/models/resolve.ts';
import { fixture, modelPath, tracePath } from '../../support/fixtures.ts';
import type { Dice } from '../dice.ts';
import { locationOf, type Input, type Target } from '../inputs.ts';
import { filesNamed, oneFile } from '../seeds.ts';

const models = { llama: once(() => openModel(modelPath('llama'))), gemma3: once(() => openModel(modelPath('gemma3'))) };

/** A trace that was read must also survive being stored, as every diagnosis does with it. */
async function storeAndReadBack(trace: Trace) {
  const stored = memorySource('stored.trace.safetensors', writeTraceFile(trace));
  await readTraceFile(stored).catch((cause) => {
    throw new Error(`A trace was read, but not its stored copy: ${cause.message.replace(/\d+/g, 'N')}`, { cause });
  });
}

/** Imports the input as a run of this family's tiny model, and now and then diagnoses it. */
function importAs(family: keyof typeof models) {
  return async (input: Input, dice: Dice) => {
    const reference = await models[family]();
    const trace = await importTrace(locationOf(input), dice.oneIn(2) ? { model: reference } : {});
    if (!trace) return;
    await storeAndReadBack(trace);
    if (dice.oneIn(50)) await beginDiagnosis(trace, reference);
  };
}

const DIAGNOSIS_STEPS = 100;

/** Cancels it part of the way: a whole search for a cause may rightly take longer than a parser is allowed. */
async function beginDiagnosis(trace: Trace, reference: Model) {
  const tokenizer = await reference.tokenizer();
  const evidence = { trace, reference, tokenizer, prompt: promptOf(trace), files: null, findings: [], fixable: null };
  const controller = new AbortController();
  let steps = 0;
  const onProgress = () => void (++steps === DIAGNOSIS_STEPS && controller.abort());
  await examineTrace(evidence, { signal: controller.signal, onProgress }).catch((error) => {
    if (error !== controller.signal.reason) throw error;
  });
}

const SPARSE_TRACE: Trace = {
  tokens: [1, 5, 9],
  metadata: { runtime: 'seed', prompt: 'a b', promptTokens: 2, precision: 'f16', nextToken: 4, stopReason: 'eos' },
  recordings: new Map([
    ['embeddings', { kind: 'dense', width: 2, rows: [0, 2], values: Float32Array.of(1, 2, 3, 4) }],
    [
      'layers.0.v',
      {
        kind: 'sampled',
        width: 8,
        rows: [0, 1],
        samples: [{ token: 1, dim: 7, value: 0.5 }],
        resolution: 1e-4,
        summary: { sum: 3 },
      },
    ],
  ]),
};

function npy(type: string, shape: number[], data: ArrayBufferView) {
  const header = `{'descr': '${type}', 'fortran_order': False, 'shape': (${shape.join(', ')},), }`.padEnd(117);
  const values = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}\n`, 'latin1'), values]);
}

/** The first three tokens of a real trace, under our names, a user's own, and Doppler's. */
async function numpySeeds(): Promise<Input[]> {
  const { tokens, recordings } = await readTraceFile(memorySource('llama', readFileSync(tracePath('llama'))));
  const array = (name: string, type = '<f4') => {
    const { width, values } = recordings.get(name) as DenseRecording;
    const rows = values.subarray(0, 3 * width);
    return type === '<f2' ? npy(type, [1, 3, width], Float16Array.from(rows)) : npy(type, [3, width], rows);
  };
  const ids = npy('<i8', [3], BigInt64Array.from(tokens!.slice(0, 3), BigInt));
  const dumps = [
    {
      'tokens.npy': ids,
      'embeddings.npy': array('embeddings'),
      'layers.0.v.npy': array('layers.0.v'),
      'logits.npy': array('logits'),
    },
    { 'input_ids.npy': ids, 'block_0_out.npy': array('layers.0.layer_output', '<f2'), 'x.npy': array('final_norm') },
    { 'layer_0/pre_layer_input.npy': array('embeddings'), 'layer_0/post_rmsnorm.npy': array('layers.0.input_norm') },
  ];
  return [
    oneFile('logits.npy', array('logits')),
    ...dumps.map((dump) => ({ files: new Map(Object.entries(dump)) })),
    ...dumps.map((dump, index) =>
      oneFile('dump.npz', zipSync(dump, { level: index % 2 ? 6 : 0, mtime: '2020-01-01' })),
    ),
  ];
}

const SAVED_LOGITS = new Map([
  ['llamacpp-run.bin', Buffer.from(new Float32Array(512).map(Math.sin).buffer)],
  ['llamacpp-run-tokens.bin', Buffer.from(Int32Array.of(3, 40, 41).buffer)],
  ['llamacpp-run-prompt.txt', Buffer.from('prompt: a b\nn_tokens: 3\ntoken ids: 3, 40, 41\n')],
]);

/** A prefill of two tokens and one decode step, with whole tensors and with samples. */
function dopplerTimeline() {
  const timeline = [2, 1].flatMap((rows) =>
    ['embed.out', 'attn.post_input_norm', 'attn.q_proj', 'layer.out', 'final_norm.out'].map((stageName, index) => {
      const data = Array.from({ length: rows * 256 }, (_, at) => Number(Math.sin(at).toFixed(2)));
      const stats = { min: -1, max: 1, mean: 0, std: 0.7 };
      const samples = {
        sample: data.slice(0, 2),
        sampleCoordinates: [
          [0, 0],
          [0, 1],
        ],
        stats,
        hasNaN: false,
      };
      const capture = { shape: [rows, 256], dtype: 'f32', ...samples, ...(index < 2 && { data }) };
      return { stageName, layerIndex: /^(attn|layer)/.test(stageName) ? 0 : null, dtype: 'f32', capture };
    }),
  );
  return JSON.stringify({ result: { metrics: { prompt: 'the sky', operatorDiagnostics: { timeline } } } });
}

export const TRACE_TARGETS: Record<string, Target> = {
  traces: {
    seeds: () => [
      oneFile('llama.trace.safetensors', readFileSync(tracePath('llama'))),
      oneFile('sparse.trace.safetensors', writeTraceFile(SPARSE_TRACE)),
    ],
    run: importAs('llama'),
  },
  numpy: { seeds: numpySeeds, run: importAs('llama') },
  torch: {
    seeds: () =>
      ['kinds.pt', 'kinds-protocol-5.pt', 'llama.pt'].map((name) =>
        oneFile(name, readFileSync(fixture('recorders', name))),
      ),
    run: importAs('llama'),
  },
  'llama.cpp-logs': {
    seeds: (folders) => {
      const logs = filesNamed(folders, /\.log$/);
      // The start of a log is read ten times as fast as the whole.
      const starts = logs.map(({ files, file }) => oneFile(file!, files.get(file!)!.subarray(0, 12_000)));
      return [...logs, ...starts, ...starts, ...starts, { files: SAVED_LOGITS }];
    },
    run: importAs('llama'),
  },
  'doppler-logs': {
    seeds: (folders) => [...filesNamed(folders, /boundaries\.json$/), oneFile('timeline.json', dopplerTimeline())],
    run: importAs('gemma3'),
  },
};
