// Saves runs until it is killed or has saved as many as its argument says, and prints each ID once it is saved.
import { writeSync } from 'node:fs';
import { openHistory } from '../../src/main/history/history.ts';

const history = openHistory();
writeSync(1, `${history.beginRun({ kind: 'open', title: 'never finished', request: {} })}\n`);
for (let count = 0; count < Number(process.argv[2]); count++) {
  const traces = { candidate: crypto.getRandomValues(new Uint8Array(4096)) };
  const result = { output: 'x'.repeat(10_000) };
  writeSync(1, `${history.saveRun({ kind: 'loop', title: 'run', verdict: 'red', request: {}, result, traces })}\n`);
}
