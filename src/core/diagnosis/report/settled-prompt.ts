import { sameJson, valueAt } from '../../formats/json.ts';
import type { DiagnosisRequest, DiagnosisResult } from '../result.ts';

function formattingOf({ prompt, chat, runtimeConfig }: DiagnosisRequest): unknown[] {
  const keys = [
    ['model', 'tokenizer'],
    ['inference', 'prompt'],
    ['inference', 'chat'],
  ];
  return [prompt, chat ?? false, ...keys.map((path) => valueAt(runtimeConfig, path))];
}

/** Once token IDs have been seen equal, changing the prompt's formatting cannot fix the fault, and hides it. */
export function settledPromptWarning(
  previous: { request: DiagnosisRequest; result: Pick<DiagnosisResult, 'verdict' | 'tokens' | 'stages'> },
  next: DiagnosisRequest,
): string | null {
  const { request, result } = previous;
  const hasEqualEmbeddings = result.tokens.status === 'not-compared' && result.stages[0]?.status === 'match';
  const isSettled = result.verdict === 'diverged' && (result.tokens.status === 'match' || hasEqualEmbeddings);
  const isSamePair = request.candidate === next.candidate && request.reference === next.reference;
  if (!isSettled || !isSamePair || sameJson(formattingOf(request), formattingOf(next))) return null;
  return (
    'This run changes the prompt or its formatting, which the last run had settled: the tokens were equal, and ' +
    "the fault came later. The two runs' numbers cannot be compared."
  );
}
