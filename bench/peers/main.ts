import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { ensureBuilt } from '../../test/support/build.ts';
import { ROOT } from '../../test/support/fixtures.ts';
import { checkRow } from './check-rows.ts';
import { diagnoseRow, largeRow, tinyRow } from './diagnose-rows.ts';
import { gpuDecodeRow, recordingRow } from './gpu-rows.ts';
import { prefillRow } from './prefill-row.ts';
import { Skipped, type Measurement, type Row } from './row.ts';

const ROWS: Record<string, Row> = {
  check: checkRow,
  diagnose: diagnoseRow,
  prefill: prefillRow,
  large: largeRow,
  decode: gpuDecodeRow,
  recording: recordingRow,
  tiny: tinyRow,
};

const program = new Command('npm run bench:peers --')
  .description(
    'Times Faultline beside its peers, and prints a Markdown table. It needs 7 GB of disk. Set FAULTLINE_PYTHON to ' +
      "a Python with torch and transformers, and FAULTLINE_LLAMA_CPP to llama.cpp's bin folder.",
  )
  .argument('[rows...]', `any of ${Object.keys(ROWS).join(', ')}`, Object.keys(ROWS))
  .option('--model <model>', 'a small published model with RoPE', 'hf:HuggingFaceTB/SmolLM2-135M-Instruct')
  .option('--repeats <count>', 'how many runs each median is of', Number, 3)
  .parse();
const names: string[] = program.processedArgs[0];
const { model, repeats } = program.opts();
const unknown = names.find((name) => !Object.hasOwn(ROWS, name));
if (unknown) program.error(`There is no row ${unknown}. Choose from ${Object.keys(ROWS).join(', ')}.`);
if (!Number.isInteger(repeats) || repeats < 1) program.error('--repeats takes a whole number from 1.');

function cellsOf({ work, ours, peer, ratio, peakMegabytes, target = {} }: Measurement) {
  const { atMost, atLeast, underMegabytes } = target;
  const goals = [
    atMost && { text: `at most ${atMost}`, isMet: ratio <= atMost },
    atLeast && { text: `at least ${atLeast}`, isMet: ratio >= atLeast },
    underMegabytes && { text: `under ${underMegabytes} MB`, isMet: peakMegabytes! < underMegabytes },
  ].filter((goal) => typeof goal === 'object');
  const memory = peakMegabytes ? `${peakMegabytes.toFixed(0)} MB` : '';
  const outcome = goals.every(({ isMet }) => isMet) ? 'met' : '**missed**';
  const verdict = goals.length > 0 ? outcome : '';
  return [work, ours, peer, ratio.toFixed(2), memory, goals.map(({ text }) => text).join('; '), verdict];
}

const printCells = (cells: string[]) => console.log(`| ${cells.join(' | ')} |`);

ensureBuilt('main');
// Not the system's temporary folder, which may be held in memory.
const folder = mkdtempSync(join(ROOT, '.cache', 'bench-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
process.on('SIGINT', () => process.exit(130));

console.log(
  `${cpus()[0]?.model.trim()}, ${availableParallelism()} threads, Node ${process.versions.node}; ${model}.\n`,
);
printCells(['Work', 'Faultline', 'Beside', 'Ratio', 'Peak memory', 'Target', 'Result']);
printCells(['---', '--:', '---', '--:', '--:', '---', '---']);
for (const name of names) {
  try {
    for await (const measurement of ROWS[name]({ model, folder, cache: folder, repeats }))
      printCells(cellsOf(measurement));
  } catch (error) {
    printCells([name, '', '', '', '', '', error instanceof Skipped ? `skipped: ${error.message}` : '**failed**']);
    if (error instanceof Skipped) continue;
    console.error(error);
    process.exitCode = 1;
  }
}
