// The README of a reproducer, to be pasted into an issue.
import { placeOfStage, relativeError } from '../diagnosis/labels.ts';
import type { Cause } from '../diagnosis/result.ts';
import { formatShape } from '../formats/shape.ts';
import { formatCommand } from '../investigation/loops/command-line.ts';
import { code, facts, list, section, table, text, type ReportBlock } from '../document/document.ts';
import { toMarkdown } from '../document/markdown.ts';
import { count, formatBytes, numbered } from '../wording.ts';
import type { FailedRun, Reproducer } from './reproducer.ts';
import type { CutDownModel } from './request.ts';
import type { Span, TensorWindow } from './window.ts';

export const REPRODUCER_FILE = 'reproducer.safetensors';

/** None of its strings may hold a local path. */
export interface Story extends Pick<FailedRun, 'result' | 'wrong' | 'cause'> {
  /** How the runtime was run, one word an entry, or as its trace gives it. */
  command: string[] | string | null;
  /** The same for the cut-down model. */
  cut: (CutDownModel & { command: string[] }) | null;
}

/** A longer patch, such as a list of corrupt values, tells a reader nothing. */
const LONGEST_PATCH = 1000;

const ABOUT_FILES =
  "The fault is in the model's files, and the weights and settings here are the reference's. To test a new " +
  'conversion, run these operations with its own.';

export function writeReadme(story: Story, reproducer: Reproducer): string {
  const { result, wrong, command } = story;
  const { candidate, reference, tokens, firstDivergence } = result;
  const generated = tokens.generated.map((token) => token.text).join('');
  const qualifier = firstDivergence?.atOrBefore ? 'at or before' : 'at';
  const isInFiles = result.classification === 'artifact';
  const culprit = isInFiles ? candidate.name : candidate.runtime;
  return toMarkdown({
    title: `${culprit}: wrong values ${qualifier} ${placeOfStage(wrong)}`,
    subtitle: result.summary,
    sections: [
      ...section(
        'Symptom',
        facts({
          Runtime: [candidate.runtime, candidate.backend].filter(Boolean).join(' on '),
          Run: `${candidate.name}, in ${candidate.precision}${candidate.weights ? ` with ${candidate.weights} weights` : ''}`,
          Reference: reference.name,
          Prompt: tokens.prompt !== null && JSON.stringify(tokens.prompt),
          Output: generated && JSON.stringify(generated),
        }),
        command ? code(formatCommand(command), 'sh') : text('The trace does not say how the runtime was started.'),
      ),
      ...section(
        'Place',
        facts({
          'First wrong tensor': `${wrong.name}${wrong.token === null ? '' : `, from token ${wrong.token}`}`,
          'Error on its own input': `${relativeError(wrong.error)}, with a tolerance of ${relativeError(wrong.allowance)}`,
        }),
        list([...result.evidence, ...result.gaps.map(({ what }) => what)]),
      ),
      ...section('Cause', story.cause ? causeBlocks(story.cause) : patternBlocks(story)),
      ...section('Reproducer', text(isInFiles && ABOUT_FILES), reproducerBlocks(reproducer)),
      ...section('Cut-down model', modelBlocks(story)),
    ],
  });
}

function causeBlocks({ explanation, proof, livesIn, fix, patch, indistinguishableFrom }: Cause): ReportBlock[] {
  const json = JSON.stringify(patch.model);
  const [before, after, allowance] = [proof.before, proof.after, proof.allowance].map(relativeError);
  return [
    ...text(explanation),
    ...facts({
      Proof: `With this mistake made in the reference too, the error goes from ${before} to ${after}. The tolerance is ${allowance}.`,
      'Gives the same numbers': indistinguishableFrom.join(', '),
      'Where to look': livesIn,
      Fix: fix,
    }),
    ...code(json.length <= LONGEST_PATCH && json, 'json'),
  ];
}

function patternBlocks({ result, wrong }: Story): ReportBlock[] {
  const open = result.unexplained.find(({ boundary, step = boundary }) => step === wrong.step);
  return [...text('No cause was confirmed.'), ...list(open?.pattern ?? [])];
}

function rangeLabel(noun: string, [first, end]: Span): string {
  return end - first === 1 ? `${noun} ${first}` : `${noun}s ${first} to ${end - 1}`;
}

function windowLabel({ tokens, columns }: TensorWindow): string {
  return `${rangeLabel('token', tokens)}, ${rangeLabel('column', columns)}`;
}

function reproducerBlocks({ description, error, tensors }: Reproducer): ReportBlock[] {
  const { inputs, steps, output, tolerance } = description;
  const meanings = new Map([
    ['expected', `The right ${output.name}: ${windowLabel(output)}`],
    ['actual', "The runtime's values there"],
    ...inputs.map((input) => {
      const origin = input.isRecorded ? 'as the runtime had it' : 'computed correctly from what was recorded';
      return [input.name, `Input, ${origin}: ${windowLabel(input)}`] as const;
    }),
    ...steps.flatMap(({ name, weights }) => weights.map((weight) => [weight, `Weight of ${name}`] as const)),
  ]);
  return [
    ...text(
      `${REPRODUCER_FILE} holds what the operations below read, cut out of that run. Matrices are [out, in], and ` +
        'heads are in Hugging Face order. Its "reproducer" metadata has the settings of each operation.',
    ),
    ...table(
      ['Gives', 'Operation', 'Reads', 'Part'],
      steps.map((step) => [
        step.name,
        step.operation,
        step.reads.map(({ name }) => name).join(', '),
        windowLabel(step),
      ]),
    ),
    ...table(
      ['Tensor', 'Shape', 'Holds'],
      tensors.map(({ name, dtype, shape }) => [name, `${dtype} ${formatShape([...shape])}`, meanings.get(name) ?? '']),
    ),
    ...code(
      [
        'pip install numpy safetensors',
        `python check.py             # exit 1: the error is ${relativeError(error)}, and ${relativeError(tolerance)} is allowed`,
        'python check.py output.npy  # exit 0 once your own output of these operations is right',
      ].join('\n'),
      'sh',
    ),
  ];
}

function modelBlocks({ cut }: Story): ReportBlock[] {
  if (!cut) return [];
  const kept = `${numbered('layer', cut.layers)} and a vocabulary of ${count(cut.vocabSize, 'token')}`;
  return [
    ...text(
      `${cut.name} (${formatBytes(cut.bytes)}, from ${formatBytes(cut.originalBytes)}) keeps ${kept}, ` +
        'so its text means nothing. The runtime was run on it, and fails in the same way.',
    ),
    ...text(cut.reference !== null && `The fault shows against the source, cut alike and saved as ${cut.reference}.`),
    ...text(cut.summary),
    ...code(formatCommand(cut.command), 'sh'),
  ];
}
