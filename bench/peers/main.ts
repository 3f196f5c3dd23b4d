// Each figure is of a whole process on the CPU, with its files in the page cache and a new data folder. Small rows take
// turns with their peer and give a median; large ones run once. A row whose peer is missing is skipped.
// The synthetic models need 10 GB of disk, or 35 GB where --cache keeps them all.
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join, resolve } from 'node:path';
import { Command } from 'commander';
import { wholeNumber } from '../../src/cli/arguments/parsers.ts';
import { ensureBuilt } from '../../test/support/build.ts';
import { ROOT } from '../../test/support/fixtures.ts';
import { diagnoseRow, dumpRow, llamaRow } from './capture-rows.ts';
import { checkRow, tensorsRow } from './check-rows.ts';
import { gpuDecodeRow, recordingRow } from './gpu-rows.ts';
import { prefillRow } from './prefill-row.ts';
import { Skipped, type Bench, type Measurement, type Row } from './row.ts';
import { expertsRow, firstAnswerRow, gemmaRow, gemmaWindowRow, largeRow, longRow, tinyRow } from './scale-rows.ts';

/** The slowest come last, so that a run that is cut short has the most to show. */
const ROWS: Record<string, Row> = {
  tiny: tinyRow,
  tensors: tensorsRow,
  prefill: prefillRow,
  check: checkRow,
  diagnose: diagnoseRow,
  'llama-1b': llamaRow,
  decode: gpuDecodeRow,
  recording: recordingRow,
  'first-answer': firstAnswerRow,
  large: largeRow,
  experts: expertsRow,
  dump: dumpRow,
  long: longRow,
  gemma: gemmaRow,
  'gemma-window': gemmaWindowRow,
};

const program = new Command('npm run bench:peers --')
  .description(
    'Times Faultline beside its peers, and prints a Markdown table. Set FAULTLINE_PYTHON to a Python with torch and ' +
      "transformers, and FAULTLINE_LLAMA_CPP to llama.cpp's bin folder.",
  )
  .argument('[rows...]', `any of ${Object.keys(ROWS).join(', ')}`, Object.keys(ROWS))
  .option('--model <model>', 'a small published Llama', 'hf:HuggingFaceTB/SmolLM2-135M-Instruct')
  .option('--cache <folder>', "keep generated files here for the next run (default: remove each row's as it ends)")
  .option('--repeats <count>', "how many runs a small row's median is of", wholeNumber(1, 1000), 3)
  .option('--layers <count>', 'for a trial: the most layers of a synthetic model', wholeNumber(1, 1000))
  .option('--tokens <count>', 'for a trial: the most tokens of a long prompt', wholeNumber(32, 100_000))
  .parse();
const names: string[] = program.processedArgs[0];
const { cache, ...settings } = program.opts<Omit<Bench, 'folder' | 'cache'> & { cache?: string }>();
const unknown = names.find((name) => !Object.hasOwn(ROWS, name));
if (unknown) program.error(`There is no row ${unknown}. Choose from ${Object.keys(ROWS).join(', ')}.`);

function cellsOf({ work, ours, peer = '', ratio, peakMegabytes, keptMegabytes, target = {} }: Measurement) {
  const { atMost, atLeast, underMegabytes, keepsUnderMegabytes } = target;
  const goals = [
    atMost && { text: `at most ${atMost}`, isMet: ratio! <= atMost },
    atLeast && { text: `at least ${atLeast}`, isMet: ratio! >= atLeast },
    underMegabytes && { text: `under ${underMegabytes} MB`, isMet: peakMegabytes! < underMegabytes },
    keepsUnderMegabytes && {
      text: `keeps under ${keepsUnderMegabytes} MB`,
      isMet: keptMegabytes! < keepsUnderMegabytes,
    },
  ].filter((goal) => typeof goal === 'object');
  const memory = peakMegabytes ? `${peakMegabytes.toFixed(0)} MB` : '';
  const kept = keptMegabytes ? `${keptMegabytes.toFixed(1)} MB` : '';
  const outcome = goals.every(({ isMet }) => isMet) ? 'met' : '**missed**';
  const verdict = goals.length > 0 ? outcome : '';
  return [work, ours, peer, ratio?.toFixed(2) ?? '', memory, kept, goals.map(({ text }) => text).join('; '), verdict];
}

const printCells = (cells: string[]) => console.log(`| ${cells.join(' | ')} |`);

ensureBuilt('main');
// Not the system's temporary folder, which may be held in memory.
const folder = mkdtempSync(join(ROOT, '.cache', 'bench-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));
const bench: Bench = { ...settings, folder, cache: cache ? resolve(cache) : join(folder, 'generated') };

const machine = `${cpus()[0]?.model.trim()}, ${availableParallelism()} threads, Node ${process.versions.node}`;
const cuts = [bench.layers && `${bench.layers} layers`, bench.tokens && `${bench.tokens} tokens`].filter(Boolean);
console.log(`${machine}; ${bench.model}.${cuts.length > 0 ? ` A trial, cut to ${cuts.join(' and ')}.` : ''}\n`);
printCells(['Work', 'Faultline', 'Beside', 'Ratio', 'Peak memory', 'Kept', 'Target', 'Result']);
printCells(['---', '--:', '---', '--:', '--:', '--:', '---', '---']);
for (const name of names) {
  try {
    for await (const measurement of ROWS[name](bench)) printCells(cellsOf(measurement));
  } catch (error) {
    printCells([name, '', '', '', '', '', '', error instanceof Skipped ? `skipped: ${error.message}` : '**failed**']);
    if (error instanceof Skipped) continue;
    console.error(error);
    process.exitCode = 1;
  } finally {
    if (!cache) rmSync(bench.cache, { recursive: true, force: true });
  }
}
