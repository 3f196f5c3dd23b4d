// Changes correct files by their structure (a JSON value, a GGUF field, a zip record, a line), and uses what still opens.
// An input depends only on its number and the seed files, so `--from NUMBER --minutes 0` repeats one. Faults are saved
// under .cache/fuzz/; add each to found.test.ts.
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Command } from 'commander';
import { ROOT } from '../support/fixtures.ts';
import { spawnCapped } from './caps.ts';
import type { ChildMessage, ChildRequest } from './child.ts';
import { BUILT_IN_SEED_FOLDERS } from './seeds.ts';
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

/** A process lives this long, so that whatever it leaks, in memory or on disk, is given back. */
const CHILD_MS = 60_000;
/** Faults of one parser that are printed and saved. The rest are only counted. */
const MOST_REPORTS = 10;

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
    do await this.#runChild(Math.min(deadline, Date.now() + CHILD_MS));
    while (Date.now() < deadline);
  }

  #spawn(job: Pick<ChildRequest, 'firstNumber' | 'deadline' | 'saveIn'>) {
    const { seconds: secondsPerInput, megabytes } = options;
    const request: ChildRequest = { ...job, target: this.#name, seedFolders, secondsPerInput, megabytes };
    // Only a process that waits for ever lasts this long: the watchdog ends one that computes.
    const milliseconds = 2 * CHILD_MS + 20_000 * secondsPerInput;
    return spawnCapped([join(import.meta.dirname, 'child.ts'), JSON.stringify(request)], { megabytes, milliseconds });
  }

  /** Until the deadline, or until an input kills the process. */
  async #runChild(deadline: number) {
    const child = this.#spawn({ firstNumber: this.#number + 1, deadline });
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
    if (this.#seen.has(place) || this.#seen.size === MOST_REPORTS) return;
    this.#seen.add(place);
    const folder = join(ROOT, '.cache', 'fuzz', `${this.#name}-${this.#number}`);
    // Making the input may be what went past a cap, so it is never made in this process.
    const [exitCode] = await once(this.#spawn({ firstNumber: this.#number, deadline: 0, saveIn: folder }), 'exit');
    const saved = exitCode === 0 ? `saved in ${folder}` : 'which cannot be saved within the caps';
    console.error(`\n${this.#name}, input ${this.#number}, ${saved}\n${detail.replace(/^(.{300}).+/gm, '$1…')}`);
  }
}

const names: string[] = program.processedArgs[0];
const unknown = names.find((name) => !Object.hasOwn(TARGETS, name));
if (unknown) program.error(`There is no parser ${unknown}. Choose from ${Object.keys(TARGETS).join(', ')}.`);

// Exiting, unlike dying of a signal, ends the child and removes its files.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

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
