import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { once } from '../../../src/core/once.ts';
import { decodeText } from '../../../src/core/formats/text.ts';
import { recogniseErrors } from '../../../src/core/investigation/known-errors.ts';
import { buildReport } from '../../../src/core/investigation/report/build-report.ts';
import { toMarkdown } from '../../../src/core/document/markdown.ts';
import { errorLine, symptomPattern } from '../../../src/core/investigation/symptom.ts';
import { parseTraceback, tracebackSchema } from '../../../src/core/investigation/tools/traceback.ts';
import { writeTraceFile } from '../../../src/core/trace/trace-file.ts';
import { openHistory } from '../../../src/main/history/history.ts';
import { overviewOf, runsOf } from '../../../src/main/investigation/overview.ts';
import { importBundle } from '../../../src/main/investigation/reports/bundle.ts';
import { loadInvestigation } from '../../../src/main/investigation/store.ts';
import { fixture } from '../../support/fixtures.ts';
import type { Input, Target } from '../inputs.ts';
import { oneFile } from '../seeds.ts';

/** A history of the fuzzer's own, so that it never writes to the user's. */
const scratchFolder = once(() => {
  const folder = mkdtempSync(join(tmpdir(), 'faultline-fuzz-'));
  process.env.FAULTLINE_HISTORY = folder;
  openHistory();
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
});

function bundleSeeds() {
  const manifest = JSON.parse(readFileSync(fixture('bundle.json'), 'utf8'));
  const pack = (files: Record<string, Uint8Array>) =>
    oneFile(
      'bundle.zip',
      zipSync({ 'bundle.json': Buffer.from(JSON.stringify(manifest)), ...files }, { mtime: '2020-01-01' }),
    );
  const withoutTraces = pack({});
  const trace = writeTraceFile({ tokens: [1, 2], recordings: new Map(), metadata: { prompt: 'a b' } });
  const hash = createHash('sha256').update(trace).digest('hex');
  manifest.runs[0].traces[0] = { role: 'candidate', hash, size: trace.length, present: true };
  return [withoutTraces, pack({ [`traces/${hash}.safetensors`]: trace })];
}

/** What was imported must also open, and export. Each input meets an empty history. */
async function importAndShow({ files, file }: Input) {
  const path = join(scratchFolder(), 'bundle.zip');
  writeFileSync(path, files.get(file!)!);
  const history = openHistory();
  history.database.run('BEGIN');
  try {
    const investigation = loadInvestigation(history, await importBundle(path, {}));
    history.listRuns({ limit: 10 });
    overviewOf(history, investigation);
    toMarkdown(buildReport(investigation, runsOf(history, investigation)));
  } finally {
    history.database.run('ROLLBACK');
  }
}

const TRACEBACKS = [
  String.raw`Traceback (most recent call last):
  File "C:\my app\main.py", line 9, in load
    return json.loads(text)
  File "/usr/lib/python3.11/json/__init__.py", line 346, in loads
json.decoder.JSONDecodeError: Expecting value

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "main.py", line 14, in <module>
RuntimeError: mat1 and mat2 shapes cannot be multiplied (4x8 and 16x2)`,
  `_______ test_total _______
>       assert total([1]) == 2
E       assert 1 == 2
tests/test_cart.py:5: AssertionError
cart.py:12: in total`,
  `\x1b[31mTypeError: Cannot read properties of undefined (reading 'x')\x1b[0m
    at Cart.total (file:///srv/my%20app/cart.js:12:5)
    at async /srv/app (old)/main.js:3:1
 ❯ total test/cart.test.ts:8:11
    at Module._compile (node:internal/modules/cjs/loader:1554:14) {`,
  `panic: runtime error: index out of range [3] with length 3

goroutine 1 [running]:
main.(*Cart).Total(0xc000012345, {0x1, 0x2})
\t/src/shop/cart.go:21 +0x1d
main.main()
\t/src/shop/main.go:8 +0x25`,
];

/** All that is done with a failing command's output. What is found must be fit to store. */
async function readFailure({ files, file }: Input) {
  const text = decodeText(files.get(file!)!);
  recogniseErrors(text);
  new RegExp(symptomPattern(errorLine(text)) ?? '').test(text);
  tracebackSchema.parse(parseTraceback(text));
}

export const INVESTIGATION_TARGETS: Record<string, Target> = {
  bundles: { seeds: bundleSeeds, run: importAndShow },
  tracebacks: { seeds: () => TRACEBACKS.map((text) => oneFile('output.txt', text)), run: readFailure },
};
