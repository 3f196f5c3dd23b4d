import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Command } from 'commander';
import { ROOT } from '../support/fixtures.ts';
import type { ChildMessage, ChildRequest } from './child.ts';
import { makeInput } from './inputs.ts';
import { BUILT_IN_SEED_FOLDERS, writeFiles } from './seeds.ts';
import { TARGETS } from './targets.ts';

const program = new Command('npm run fuzz --')
  .description('Feeds mutated files to the parsers. Each must give a result or a clear error, within the caps.')
  .argument('[parsers...]', `any of ${Object.keys(TARGETS).join(', ')}`, Object.keys(TARGETS))
  .option('--minutes <number>', 'for each parser; 0 runs one input', Number, 10)
  .option('--from <number>', 'the number of the first input', Number, 1)
  .option('--seeds <folders...>', 'more sound files to start from', [])
  .option('--seconds <number>', 'the cap on processor time for one input', Number, 5)
  .option('--megabytes <number>', 'the cap on memory', Number, 1500)
  .parse();
const options = program.opts();
const seedFolders = [...BUILT_IN_SEED_FOLDERS, ...options.seeds];

class Campaign {
  readonly counts = { result: 0, refused: 0, fault: 0 };
  processorSeconds = 0;
  readonly #name: string;
  readonly #seen = new Set<string>();
  #number = options.from - 1;

  constructor(name: string) {
    this.#name = name;
  }

  async run() {
    const deadline = Date.now() + 60_000 * options.minutes;
    do await this.#runChild(deadline);
    while (Date.now() < deadline);
  }

  /** Until the deadline, or until an input kills the process. */
  async #runChild(deadline: number) {
    const request: ChildRequest = {
      target: this.#name,
      seedFolders,
      firstNumber: this.#number + 1,
      deadline,
      secondsPerInput: options.seconds,
      megabytes: options.megabytes,
    };
    const child = spawn(process.execPath, [join(import.meta.dirname, 'child.ts'), JSON.stringify(request)]);
    const closed = once(child, 'close');
    let errors = '';
    child.stderr.on('data', (text) => (errors = (errors + text).slice(-4000)));
    let last: ChildMessage | undefined;
    for await (const line of createInterface({ input: child.stdout })) {
      last = JSON.parse(line) as ChildMessage;
      if (last.kind === 'start') this.#number = last.number;
      else if (last.kind === 'fault') await this.#report(last.detail);
      else this.#count(last.kind, last.processorSeconds);
    }
    const [exitCode] = await closed;
    if (!last) throw new Error(`The fuzzer of ${this.#name} did not start:\n${errors}`);
    if (last.kind !== 'fault' && exitCode !== 0) await this.#report(`Died, or never finished:\n${errors}`);
  }

  #count(kind: 'result' | 'refused', processorSeconds: number) {
    this.counts[kind]++;
    this.processorSeconds += processorSeconds;
  }

  /** Prints and saves the first input that fails at each place. */
  async #report(detail: string) {
    this.counts.fault++;
    const place = /^ +at .*[\\/]src[\\/].*/m.exec(detail)?.[0] ?? detail;
    if (this.#seen.has(place)) return;
    this.#seen.add(place);
    const folder = join(ROOT, '.cache', 'fuzz', `${this.#name}-${this.#number}`);
    writeFiles(folder, makeInput(await TARGETS[this.#name].seeds(seedFolders), this.#number).input.files);
    console.error(
      `\n${this.#name}, input ${this.#number}, saved in ${folder}\n${detail.replace(/^(.{300}).+/gm, '$1…')}`,
    );
  }
}

const names: string[] = program.processedArgs[0];
const unknown = names.find((name) => !Object.hasOwn(TARGETS, name));
if (unknown) program.error(`There is no parser ${unknown}. Choose from ${Object.keys(TARGETS).join(', ')}.`);

console.log('| Parser | Minutes | Processor minutes | Inputs | Results | Clear errors | Faults |');
console.log('| --- | --: | --: | --: | --: | --: | --: |');
for (const name of names) {
  const campaign = new Campaign(name);
  await campaign.run();
  const { result, refused, fault } = campaign.counts;
  const processorMinutes = (campaign.processorSeconds / 60).toFixed(1);
  const cells = [name, options.minutes, processorMinutes, result + refused + fault, result, refused, fault];
  console.log(`| ${cells.join(' | ')} |`);
  if (fault > 0) process.exitCode = 1;
}
