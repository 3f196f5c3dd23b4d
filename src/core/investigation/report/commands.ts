// All that an investigation's steps would run, with nothing cut: an imported one is someone else's.
import { sameJson } from '../../formats/json.ts';
import { oneLine, printable } from '../../plain-text.ts';
import { greenFix, type Investigation } from '../investigation.ts';
import { describeLoop, describeVariation } from '../loops/describe-loop.ts';
import type { Loop, Variation } from '../loops/loop.ts';
import { code, facts, headed, type ReportBlock } from '../../document/document.ts';

/** Such text is code to a command that runs its input. */
function inputBlocks({ input }: Loop): ReportBlock[] {
  if (!input) return [];
  const place = input.replaces ? `in place of ${oneLine(input.replaces)}, in a copy of the checkout` : 'at {input}';
  return headed(`Its input, ${place}`, code(printable(input.text)));
}

function requestBlocks(loop: Loop): ReportBlock[] {
  if (loop.kind !== 'http') return [];
  const headers = Object.entries(loop.headers ?? {}).map(([name, value]) => oneLine(`${name}: ${value}`));
  return code([...headers, '', printable(loop.body ?? '')].join('\n').trim());
}

export function loopBlocks(loop: Loop): ReportBlock[] {
  const details = {
    'Runs in': loop.folder,
    Sample: loop.kind === 'fuzz' && loop.sample,
    "The symptom's pattern": loop.symptom,
    "Its test's pattern": loop.failingTest,
  };
  return [
    ...code(printable(describeLoop(loop)), 'sh'),
    ...requestBlocks(loop),
    ...facts(Object.fromEntries(Object.entries(details).map(([name, value]) => [name, value && oneLine(value)]))),
    ...inputBlocks(loop),
  ];
}

export function variationBlocks(variation: Variation | undefined): ReportBlock[] {
  return code(variation && printable(describeVariation(variation, Infinity)));
}

export function isImported({ entries }: Investigation): boolean {
  return entries.some(({ type }) => type === 'imported');
}

export function commandBlocks(investigation: Investigation): ReportBlock[] {
  const { loop, originalLoop, hypotheses } = investigation;
  const original = sameJson(loop, originalLoop) ? null : originalLoop;
  return [
    ...headed('The loop', loop ? loopBlocks(loop) : []),
    ...headed('Closing runs the original loop', original ? loopBlocks(original) : []),
    ...hypotheses.flatMap(({ number, probe }) => headed(`Probing hypothesis ${number} adds`, variationBlocks(probe))),
    ...headed('Guarding and closing add', variationBlocks(greenFix(investigation)?.evidence.variation)),
  ];
}
