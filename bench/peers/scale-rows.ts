// How a diagnosis grows with the model and the prompt. One run of each large one is long enough to be steady.
import type { DiagnosisResult } from '../../src/core/diagnosis/result.ts';
import { attentionsOf } from '../../src/core/model/graph/read-settings.ts';
import type { Model } from '../../src/core/model/model.ts';
import { openModel, resolveModelPath } from '../../src/main/models/resolve.ts';
import { modelPath, tracePath } from '../../test/support/fixtures.ts';
import { isMatch, MOST_MEGABYTES, names, runDiagnose } from './diagnosing.ts';
import { syntheticFault, syntheticModel, syntheticTwin } from './generated.ts';
import { diagnoseInWindow } from './in-window.ts';
import type { ShapeName } from './model-shapes.ts';
import { inTurns, runProgram, warm } from './processes.ts';
import { ggufOf, promptOf } from './published-model.ts';
import { alone, beside, tokensOf, type Bench, type Row } from './row.ts';

/** The candidate is a second folder of the same files, so both are checked and every weight is compared. */
async function twins(bench: Bench, shape: ShapeName) {
  const sides = [syntheticTwin(bench, shape), syntheticModel(bench, shape)];
  await warm(sides[1]);
  return sides;
}

async function diagnoseTwins(bench: Bench, shape: ShapeName) {
  const sides = await twins(bench, shape);
  return runDiagnose(bench, sides, ['--prompt', await promptOf(sides[1], 32)]);
}

const GEMMA_TARGET = { underMegabytes: MOST_MEGABYTES, keepsUnderMegabytes: 5 };

/** Undefined for the built-in one, which passes the window. */
async function gemmaPrompt({ tokens }: Bench, path: string) {
  return tokens === undefined ? undefined : promptOf(path, tokens);
}

export const gemmaRow: Row = async function* (bench) {
  const sides = await twins(bench, 'gemma-4b');
  const prompt = await gemmaPrompt(bench, sides[1]);
  const run = await runDiagnose(bench, sides, prompt ? ['--prompt', prompt] : []);
  const tokens = run.result.coverage.promptRows.toLocaleString('en-US');
  yield alone(`\`diagnose\` of a synthetic Gemma 3 4B, ${tokens} tokens`, run, GEMMA_TARGET);
};

export const gemmaWindowRow: Row = async function* (bench) {
  const [candidate, reference] = await twins(bench, 'gemma-4b');
  const prompt = await gemmaPrompt(bench, reference);
  const run = await diagnoseInWindow(bench, { candidate, reference, engine: 'cpu', ...(prompt && { prompt }) });
  const work = `The synthetic Gemma 3 4B in the window, with Chromium's ${run.browserMegabytes.toFixed(0)} MB`;
  yield alone(work, run, GEMMA_TARGET);
};

/** Of one pass: the layers' matrices for each token, and a score and a value for each pair of tokens that meet. */
function multiplications({ spec, weights }: Model, tokens: number) {
  const matrices = [...weights].filter(([name]) => name.endsWith('_proj.weight'));
  const perToken = matrices.reduce((sum, [, { rows, columns }]) => sum + rows * columns, 0);
  const perPair = attentionsOf(spec).reduce((sum, { numHeads, headDim }) => sum + 2 * numHeads * headDim, 0);
  return tokens * perToken + (tokens ** 2 / 2) * perPair;
}

export const longRow: Row = async function* (bench) {
  const source = await resolveModelPath(bench.model);
  const sides = [await ggufOf(bench, 'Q4_K_M'), source];
  await warm(...sides);
  const run = async (tokens: number) => {
    const isRight = (result: DiagnosisResult) => isMatch(result) && result.coverage.promptRows === tokens;
    return runDiagnose(bench, sides, ['--prompt', await promptOf(source, tokens)], isRight);
  };
  const many = tokensOf(bench, 8000);
  const few = Math.ceil(many / 10);
  const short = await run(few);
  yield alone(`\`diagnose\` of Q4_K_M against its source, ${few} tokens`, short, { underMegabytes: MOST_MEGABYTES });
  const model = await openModel(source);
  const atMost = Number((multiplications(model, many) / multiplications(model, few)).toFixed(1));
  const work = `The same with ${many.toLocaleString('en-US')} tokens`;
  yield beside(work, await run(many), `${few} tokens`, short, { atMost, underMegabytes: MOST_MEGABYTES });
};

export const expertsRow: Row = async function* (bench) {
  const [dense, sparse] = await inTurns(bench.repeats, [
    () => diagnoseTwins(bench, 'experts-dense'),
    () => diagnoseTwins(bench, 'experts-8gb'),
  ]);
  const work = '`diagnose` of a synthetic mixture of experts of 8 GB, 32 tokens';
  yield beside(work, sparse, 'a dense model of its active size', dense, { atMost: 3, underMegabytes: MOST_MEGABYTES });
};

export const firstAnswerRow: Row = async function* (bench) {
  const sides = [syntheticFault(bench, 'llama-6gb'), syntheticModel(bench, 'llama-6gb')];
  await warm(...sides);
  const whole = await runDiagnose(
    bench,
    sides,
    ['--prompt', await promptOf(sides[1], 32)],
    names('weight-transposed', 0),
  );
  const first = whole.notices.find(({ text }) => /so far: .* layer 0\b/.test(text));
  if (!first) throw new Error('No first answer named layer 0.');
  const work = 'The first answer for a fault in layer 0 of a synthetic Llama of 6 GB, 32 tokens';
  yield beside(work, { ...whole, seconds: first.seconds }, 'the whole diagnosis', whole, { atMost: 0.15 });
};

export const largeRow: Row = async function* (bench) {
  const small = await diagnoseTwins(bench, 'llama-600mb');
  const large = await diagnoseTwins(bench, 'llama-6gb');
  const target = { atMost: 12, underMegabytes: MOST_MEGABYTES };
  yield beside('`diagnose` of a synthetic Llama of 6 GB, 32 tokens', large, 'the same at 600 MB', small, target);
};

export const tinyRow: Row = async function* (bench) {
  const [ours, peer] = await inTurns(3 * bench.repeats, [
    () => runDiagnose(bench, [tracePath('llama'), modelPath('llama')], []),
    () => runProgram(process.execPath, ['-e', '0']),
  ]);
  yield beside("`diagnose` of a tiny model's trace", ours, '`node -e 0`', peer, { atMost: 20 });
};
