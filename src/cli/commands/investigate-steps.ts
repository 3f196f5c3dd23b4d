import type { Action, ActionOf } from '../../core/investigation/actions.ts';
import type { InvestigationPhase } from '../../core/investigation/entries.ts';
import type { Investigation } from '../../core/investigation/investigation.ts';
import type { InvestigateOptions } from '../options.ts';
import {
  readCommand,
  readCutTarget,
  readLoop,
  readRange,
  readRepetition,
  readTriage,
  readVariation,
} from '../read-options.ts';
import { readTracebackText } from './tools.ts';

/** `words` are the subcommand's arguments as typed. They have been checked against its declaration. */
type ActionMaker = (
  words: string[],
  options: InvestigateOptions,
  investigation: Investigation,
) => Action | Promise<Action>;

/** The subcommands of `investigate` that each make one action. */
export const STEPS = {
  triage: (_, options) => ({ type: 'triage', triage: readTriage(options) }),
  loop: async (words, options, { folder }) => ({
    type: 'set-loop',
    loop: await readLoop(words, options, folder),
    repetition: readRepetition(options),
  }),
  'no-loop': ([tried, needed]) => ({ type: 'no-loop', tried, needed }),
  accept: () => ({ type: 'accept' }),
  run: async (_, options) => ({
    type: 'run',
    repetition: readRepetition(options),
    variation: await readVariation(options),
  }),
  flake: (_, options) => ({ type: 'flake', repetition: readRepetition(options), suite: options.suite }),
  pin: async ([variable], options) => ({ type: 'pin', variable, variation: await readVariation(options) }),
  minimise: ([name], { by }, { loop }) => ({
    type: 'minimise',
    target: loop ? readCutTarget(loop, name, by) : undefined,
  }),
  bisect: (_, options) => ({ type: 'bisect', range: readRange(options, options.slowerThan), runs: options.runs }),
  hypothesis: async ([statement], options) => ({
    type: 'hypothesis',
    hypothesis: { statement, prediction: options.prediction ?? '', probe: await readVariation(options) },
  }),
  rank: ([hypothesis, rank]) => ({ type: 'rank', hypothesis: Number(hypothesis), rank: Number(rank) }),
  probe: async ([hypothesis], options) => ({
    type: 'probe',
    hypothesis: Number(hypothesis),
    variation: await readVariation(options),
  }),
  judge: ([hypothesis, status], { run }) => ({
    type: 'judge',
    hypothesis: Number(hypothesis),
    status: status as ActionOf<'judge'>['status'],
    runId: run,
  }),
  fix: async ([description], options) => ({ type: 'fix', description, variation: await readVariation(options) }),
  rethink: ([answer]) => ({ type: 'rethink', answer }),
  cause: (_, { file, line, whyFails, whyExists, whyUntested, workaround }) => ({
    type: 'cause',
    cause: { file, line, whyFails, whyExists, whyUntested, workaround },
  }),
  guard: (words, { fixFile, carry }, { loop, folder }) => ({
    type: 'guard',
    test: words.length > 0 ? readCommand(words, loop?.folder ?? folder) : undefined,
    fixFiles: fixFile,
    carry,
  }),
  'no-guard': ([reason]) => ({ type: 'no-guard', reason }),
  close: (_, { suite, skipSuite, whyHard, tag }) => ({
    type: 'close',
    suite: skipSuite ? null : suite,
    insight: { whyHard, tags: tag },
  }),
  'merge-insight': ([into]) => ({ type: 'merge-insight', into }),
  note: ([text]) => ({ type: 'note', text }),
  attach: ([runId]) => ({ type: 'attach', runId }),
  traceback: async ([file]) => ({ type: 'traceback', text: await readTracebackText(file) }),
  ledger: ([ledger, name, value], { origin, transformation, consumer }) => ({
    type: 'ledger',
    ledger,
    row: { name, value, origin, transformation, consumer },
  }),
  shapes: (steps) => ({ type: 'shapes', text: steps.join('\n') }),
  pass: ([phase, reason]) => ({ type: 'pass', phase: phase as InvestigationPhase, reason }),
  restore: ([savedAs = '']) => ({ type: 'restore', savedAs }),
} satisfies Record<string, ActionMaker>;
