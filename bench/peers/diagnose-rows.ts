import { join } from 'node:path';
import type { DiagnosisResult } from '../../src/core/diagnosis/result.ts';
import { DEFAULT_DECODE_STEPS } from '../../src/main/diagnosis/capture-request.ts';
import { openModel, resolveModelPath } from '../../src/main/models/resolve.ts';
import { modelPath, ROOT, tracePath } from '../../test/support/fixtures.ts';
import { syntheticModel, syntheticTwin } from './generated.ts';
import type { ShapeName } from './model-shapes.ts';
import { inTurns, runFaultline, runProgram, type Timing } from './processes.ts';
import { ggufOf, promptOf } from './published-model.ts';
import { formatSeconds, requireTool, type Bench, type Measurement, type Row } from './row.ts';

const isMatch = (result: DiagnosisResult) => result.verdict === 'match';

function beside(
  work: string,
  ours: Timing,
  peerName: string,
  peer: Timing,
  target?: Measurement['target'],
): Measurement {
  return {
    work,
    ours: formatSeconds(ours.seconds),
    peer: `${peerName}: ${formatSeconds(peer.seconds)}`,
    ratio: ours.seconds / peer.seconds,
    peakMegabytes: ours.peakMegabytes,
    target,
  };
}

export const diagnoseRow: Row = async function* (bench) {
  const python = requireTool('FAULTLINE_PYTHON');
  const source = await resolveModelPath(bench.model);
  const quantized = await ggufOf(bench, 'Q4_K_M');
  const [short, long] = [await promptOf(source, 32), await promptOf(source, 320)];
  const diagnose = (prompt: string) => [
    'diagnose',
    quantized,
    '--reference',
    source,
    '--engine',
    'cpu',
    '--prompt',
    prompt,
  ];
  // Halfway down, so that the search for its cause comes on top of much clean work.
  const layer = Math.floor((await openModel(source)).spec.layerCount / 2);
  const fault = { model: { layers: { [layer]: { rope: { theta: 5000 } } } } };
  const isNamed = ({ causes: [cause] }: DiagnosisResult) => cause?.confirmed && cause.id === 'rope-theta';
  const capture = [
    join(ROOT, 'resources', 'faultline_trace.py'),
    source,
    '--out',
    join(bench.folder, 'peer.safetensors'),
  ];
  const [clean, faulty, peer, longClean] = inTurns(bench.repeats, [
    () => runFaultline(bench, diagnose(short), isMatch),
    () => runFaultline(bench, [...diagnose(short), '--runtime-config', JSON.stringify(fault)], isNamed),
    () => runProgram(python, [...capture, '--prompt', short, '--decode-steps', String(DEFAULT_DECODE_STEPS)]),
    () => runFaultline(bench, diagnose(long), isMatch),
  ]);
  const peerName = 'one Transformers capture';
  yield beside('`diagnose` of Q4_K_M against its source, 32 tokens, clean', clean, peerName, peer, { atMost: 1 });
  yield beside('The same with a fault named', faulty, peerName, peer, { atMost: 1 });
  yield beside('The same, clean, with 320 tokens', longClean, '32 tokens', clean, { atMost: 10 });
};

/** The candidate is a second folder of the same files, so both are checked and every weight is compared. */
async function diagnoseSynthetic(bench: Bench, shape: ShapeName) {
  const reference = syntheticModel(bench, shape);
  const options = ['--reference', reference, '--engine', 'cpu', '--prompt', await promptOf(reference, 32)];
  return runFaultline(bench, ['diagnose', syntheticTwin(bench, shape), ...options], isMatch);
}

/** One run of each is long enough to be steady. */
export const largeRow: Row = async function* (bench) {
  const small = await diagnoseSynthetic(bench, 'llama-600mb');
  const large = await diagnoseSynthetic(bench, 'llama-6gb');
  const target = { atMost: 12, underMegabytes: 1500 };
  yield beside('`diagnose` of a synthetic Llama of 6 GB, 32 tokens', large, 'the same at 600 MB', small, target);
};

export const tinyRow: Row = async function* (bench) {
  const [ours, peer] = inTurns(3 * bench.repeats, [
    () => runFaultline(bench, ['diagnose', tracePath('llama'), '--reference', modelPath('llama')], isMatch),
    () => runProgram(process.execPath, ['-e', '0']),
  ]);
  yield beside("`diagnose` of a tiny model's trace", ours, '`node -e 0`', peer, { atMost: 20 });
};
