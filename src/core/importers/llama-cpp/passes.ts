// How a log divides into runs and forward passes, and which tokens they were fed.
import { FaultlineError } from '../../errors.ts';
import { requireWithinLimit } from '../../formats/limits.ts';
import { requireTokensFit } from '../../trace/trace-file.ts';
import { setAside, type Trace } from '../../trace/trace.ts';
import type { LoggedTensor } from './parse-log.ts';

/** A warm-up run feeds at most BOS and EOS. */
const WARM_UP_TOKENS = 2;
const TOKEN_COUNT = /number of input tokens = \d+$|^Token ids \(\d+\):$/;

/** A log that was appended to holds runs of which nothing says which is meant. */
export function refuseSeveralRuns(tensors: LoggedTensor[], messages: string[], file: string): void {
  const starts = [TOKEN_COUNT, /^system_info: /].map((mark) => messages.filter((line) => mark.test(line)).length);
  // Without stderr: only a prompt's last pass gives logits, and only decode steps follow it.
  const passes = splitPasses(tensors);
  const prompts = passes.filter(
    (pass) =>
      tokenCount(pass) > WARM_UP_TOKENS && pass.some(({ name, values }) => name === 'result_output' && values.size > 0),
  );
  const runs = Math.max(...starts, prompts.length);
  if (runs <= 1) return;
  throw new FaultlineError(
    'several-runs',
    `${file} holds ${runs} runs, as a log does that was appended to. Capture one run into a file of its own: "> run.log 2>&1".`,
    { file, runs },
  );
}

function splitPasses(tensors: LoggedTensor[]): LoggedTensor[][] {
  const passes: LoggedTensor[][] = [];
  // A pass begins by looking its tokens up: in one table, or in two where each layer has embeddings too.
  const tablesRead = new Set<string>();
  for (const tensor of tensors) {
    const [table = ''] = tensor.sources;
    const looksUp = tensor.op === 'GET_ROWS' && /^(per_layer_)?token_embd\.weight$/.test(table);
    if (passes.length === 0 || (looksUp && (tablesRead.size === 0 || tablesRead.has(table)))) {
      passes.push([]);
      tablesRead.clear();
    }
    if (looksUp) tablesRead.add(table);
    passes[passes.length - 1].push(tensor);
  }
  return passes;
}

export function tokenCount(pass: LoggedTensor[]): number {
  const [first] = pass;
  return first.shape[2] > 1 ? first.shape[2] : first.shape[1];
}

/** A long prompt takes several passes. A warm-up may come before them, and decode steps with unlogged tokens after. */
export function choosePasses(trace: Trace, tensors: LoggedTensor[]): LoggedTensor[][] {
  const passes = splitPasses(tensors);
  const counts = passes.map(tokenCount);
  const promptTokens = trace.tokens?.length;
  if (counts.length > 1 && counts[0] <= WARM_UP_TOKENS && (counts[1] > 1 || counts[1] === promptTokens)) passes.shift();
  if (promptTokens === undefined) {
    if (passes.length > 1 && tokenCount(passes[passes.length - 1]) === 1) {
      trace.metadata.promptTokens = tokenCount(passes[0]);
    }
    return passes;
  }
  let fed = 0;
  const known = passes.filter((pass) => (fed += tokenCount(pass)) <= promptTokens);
  if (known.length < passes.length) {
    const what = "The passes after the prompt's were not compared: the log does not give their tokens.";
    setAside(trace, { what, next: 'Capture the prompt alone, with llama-eval-callback.' });
  }
  return known;
}

export function readTokenIds(messages: string[], file: string): number[] | null {
  const at = messages.findIndex((line) => TOKEN_COUNT.test(line));
  if (at < 0) return null;
  const count = Number(/(\d+)\D*$/.exec(messages[at].slice(-30))?.[1]);
  requireWithinLimit('traceTokens', count, `The number of tokens in ${file}`);
  const lines = messages.slice(at + 1, at + 1 + count);
  const isInline = messages[at].startsWith('Token ids');
  const ids = isInline
    ? Array.from(`${lines.join(' ')} `.matchAll(/\((\d{1,9})\) /g), ([, id]) => id)
    : lines.filter((line) => /^\d{1,9}$/.test(line));
  return count > 0 && ids.length === count
    ? requireTokensFit(ids.map(Number), `The highest token ID in ${file}`)
    : null;
}
