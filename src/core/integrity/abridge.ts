// What the history keeps of a check of a very large model. Checking the files again gives the rest.
import { errorsIn } from '../formats/finding.ts';
import { count } from '../wording.ts';
import type { CheckResult, TensorSummary } from './check-result.ts';
import { groupFindings } from './summaries.ts';

/** As JSON. A dense model of any size fits whole. */
const MOST_CHARACTERS = { tensors: 1_200_000, findings: 400_000 };

/** The first of every group, then the second of every group, and so on. */
function* inTurns<Item>(groups: Item[][]): Generator<Item> {
  for (let turn = 0, left = groups; left.length > 0; turn++) {
    for (const group of left) yield group[turn];
    left = left.filter(({ length }) => length > turn + 1);
  }
}

/** Those of `items` that fit, in their own order. `wanted` has them all, the most wanted first. */
function thoseThatFit<Item>(items: Item[], wanted: Iterable<Item>, mostCharacters: number): Item[] {
  const kept = new Set<Item>();
  let characters = 0;
  for (const item of wanted) {
    if (kept.has(item)) continue;
    characters += JSON.stringify(item).length;
    if (characters > mostCharacters) break;
    kept.add(item);
  }
  return items.filter((item) => kept.has(item));
}

function isCompared({ error }: TensorSummary): boolean {
  return error !== undefined;
}

/** Keeps findings of every kind, the tensors that they name, those furthest from the source, and some of every kind. */
export function abridge(result: CheckResult): CheckResult {
  const findings = thoseThatFit(result.findings, inTurns(groupFindings(result.findings)), MOST_CHARACTERS.findings);
  const named = new Set(findings.map(({ tensor }) => tensor));
  const worstFirst = result.tensors.filter(isCompared).sort((one, other) => Number(other.error) - Number(one.error));
  const ofEachKind = Map.groupBy(result.tensors, ({ name, dtype }) => `${name.replace(/\d+/g, '')} ${dtype}`);
  const lists = [
    worstFirst,
    result.tensors.filter(({ name }) => named.has(name)),
    [...inTurns([...ofEachKind.values()])],
  ];
  const wanted = inTurns(lists.filter(({ length }) => length > 0));
  const tensors = thoseThatFit(result.tensors, wanted, MOST_CHARACTERS.tensors);
  if (tensors.length === result.tensors.length && findings.length === result.findings.length) return result;
  const totals = {
    tensors: result.tensors.length,
    compared: worstFirst.length,
    findings: result.findings.length,
    errors: errorsIn(result.findings).length,
  };
  return { ...result, findings, tensors, totals };
}

/** Null for a result that is whole. */
export function describeAbridging({ totals, tensors, findings }: CheckResult): string | null {
  if (!totals) return null;
  const share = (kept: number, total: number, noun: string): string[] =>
    kept < total ? [`${kept.toLocaleString('en-US')} of its ${count(total, noun)}`] : [];
  const shares = [
    ...share(tensors.length, totals.tensors, 'tensor'),
    ...share(findings.length, totals.findings, 'finding'),
  ];
  return `The saved check lists ${shares.join(' and ')}. Check the model again to see them all.`;
}
