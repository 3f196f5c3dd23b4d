import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { faultline, folderWith, NODE } from '../support/investigation.ts';

const CHECK = "if (require('fs').readFileSync(process.argv[2], 'utf8').includes('true')) throw new Error('on');";

test.each([
  [['loop'], 1, { verdict: 'red' }],
  [['minimise'], 0, { kept: ['on'] }],
  [['bisect', '--working', 'good.json', '--failing', 'bad.json'], 0, { keys: [{ key: 'on' }] }],
])('%j answers with a warning where the data folder cannot be written', (words, status, found) => {
  const folder = folderWith({ 'check.js': CHECK, 'good.json': '{"on":false}', 'bad.json': '{"on":true}' });
  vi.stubEnv('FAULTLINE_HOME', join(folder, 'check.js', 'data'));
  const reply = faultline(folder, ...words, '--', NODE, 'check.js', 'bad.json');
  expect(reply).toMatchObject({ status, result: { ...found, warnings: [expect.stringContaining('was not saved')] } });
  expect(reply.result.runId).toBeUndefined();
});
