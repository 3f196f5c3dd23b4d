import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import { expect, test, vi } from 'vitest';
import { seededRandom } from '../../src/core/compute/random.ts';
import { memorySource } from '../../src/core/formats/byte-source.ts';
import { RedactingStream } from '../../src/core/investigation/redaction/redacting-stream.ts';
import { Redactor } from '../../src/core/investigation/redaction/redactor.ts';
import { readTraceFile, writeTraceFile } from '../../src/core/trace/trace-file.ts';
import { runLoop } from '../../src/main/investigation/loops/run-loop.ts';
import { openInvestigation } from '../../src/main/investigation/open.ts';
import { performAction } from '../../src/main/investigation/perform.ts';
import { exportReport } from '../../src/main/investigation/reports/export-report.ts';
import { loadInvestigation } from '../../src/main/investigation/store.ts';
import { contentsOf, folderWith, freshHistory, NODE, repository, writeFiles } from '../support/investigation.ts';

const random = seededRandom(7);
const LETTERS = 'abcdefghijkmnopqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789';
const made = (length: number, alphabet = LETTERS) =>
  `7${Array.from({ length: length - 1 }, () => alphabet[Math.floor(random() * alphabet.length)]).join('')}`;

/** Each is made up here, so that no scanner finds one in the source: the text, with % where the secret's own part goes. */
const SHAPES: [string, string][] = [
  ['sk-%', made(48)],
  ['sk-ant-api03-%', made(80)],
  ['sk-proj-%', made(60)],
  ['sk_live_%', made(24)],
  ['ghp_%', made(36)],
  ['github_pat_%', made(70)],
  ['glpat-%', made(20)],
  ['hf_%', made(34)],
  ['npm_%', made(36)],
  ['pypi-AgEI%', made(60)],
  ['xoxb-1234567890-%', made(24)],
  ['AKIA%', made(16, 'ABCDEFGHJKLMNPQRSTUVWXYZ234567')],
  ['aws_secret_access_key = %', `${made(20)}/${made(19)}`],
  ['AIza%', made(35)],
  ['ya29.%', made(60)],
  [`SG.${'a'.repeat(22)}.%`, made(43)],
  ['eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.%', made(43)],
  ['https://hooks.slack.com/services/T0000/B0000/%', made(24)],
  ['postgres://app:%@db.example.invalid/shop', made(14)],
  ['postgres://app:p@ss/%@db.example.invalid/shop', made(14)],
  ['https://app:a/%@db.example.invalid/shop', made(14)],
  ['smtp://ada@example.invalid:%@mail.example.invalid', made(14)],
  ['SENTRY_DSN=https://%@errors.example.invalid/7', 'plainletters'],
  ['init("https://%@o12.ingest.sentry.example.invalid/7")', made(8)],
  ['https://%:x-oauth-basic@git.example.invalid/a.git', made(16)],
  ['https://example.invalid/v1?page=2&api_key=%&x=1', made(20)],
  ['https://example.invalid/blob?sv=1&sig=%', made(30)],
  ['Authorization: Bearer %', made(30)],
  ['authorization: Basic %', `${made(22)}==`],
  ['Cookie: theme=dark; session=%', made(26)],
  ['X-Api-Key: %', made(32, '0123456789abcdef')],
  ['{"client_secret": "%"}', made(18)],
  ['{\\"password\\": \\"%\\"}', made(12)],
  ['export DB_PASSWORD=%', 'correcthorsebattery'],
  ['DB_PASSWORD=%', 'getIt(now)'],
  ['password: %', 'Tr0ub(4dor)x'],
  ['password = %', 'horse(battery)x'],
  ['+  password = decode("%");', made(16)],
  ["password: '%'", 'three plain words'],
  ['DefaultEndpointsProtocol=https;AccountKey=%;EndpointSuffix=x', `${made(60)}==`],
  ['deploy --token % --yes', made(20)],
  ['curl -s -u admin:% https://example.invalid', made(10)],
  ['mysql -u root -p%', made(10)],
  [`-----BEGIN RSA PRIVATE KEY-----\n${'A'.repeat(64)}\n%\n-----END RSA PRIVATE KEY-----`, made(64)],
];
const SECRETS = SHAPES.map(([, secret]) => secret);
const LOG = `${SHAPES.map(([shape, secret]) => shape.replace('%', secret)).join('\n')}\n`;

const INNOCENT = [
  'sha256: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08',
  'commit 4862289e1f0c3b5a7d9e2f4a6c8b0d1e3f5a7c9b',
  'token: 151643, next_token=50256, tokens = [1, 15043, 29892]',
  '{"eos_token": "<|im_end|>", "bos_token": "<s>", "token": "Ġowl", "pad_token_id": 0}',
  'first divergence at token 17; max_tokens=4096; key_length: 128; num_key_value_heads=8',
  '+  password = readPassword(process.argv);',
  '-  const apiKey = await vault.fetch("SERVICE_KEY");',
  '    secret = getpass()',
  "SyntaxError: Unexpected token: 'export'",
  'curl -H "Authorization: Bearer $API_TOKEN" https://example.invalid:8443/a@b',
  'https://ada@git.example.invalid/a.git http://localhost:$PORT/@vite/client https://u:${env:PW}@example.invalid/a@b',
  'PASSWORD=${env:DB_PASSWORD} task-runner-with-a-long-name-12 risk-assessment-2024-final-version',
  'hf_hub_download 123e4567-e89b-12d3-a456-426614174000 sha512-z4PhNX7vuL3xVChQ1m2AB9Yg5AULVxXcg/SpIdNs6c5H0NE8XYXysP',
].join('\n');

const leaks = (text: string, secrets = SECRETS) => secrets.filter((secret) => text.includes(secret));

test('every shape is redacted, however the output is cut into chunks', () => {
  const whole = new Redactor().text(LOG);
  expect(leaks(whole)).toEqual([]);
  expect(new Redactor().text(whole)).toBe(whole);
  for (const size of [1, 2, 3, 7, 19, 64, 1000]) {
    const stream = new RedactingStream(new Redactor());
    const chunks = LOG.match(new RegExp(`[^]{1,${size}}`, 'g'))!;
    expect(chunks.map((chunk) => stream.push(chunk)).join('') + stream.end()).toBe(whole);
  }
});

test('a secret is found in a line without end, and through colour codes', () => {
  const [shape, secret] = SHAPES[4];
  for (const padding of [57_330, 65_520, 131_060]) {
    const stream = new RedactingStream(new Redactor());
    const line = `${'. '.repeat(padding / 2)}${shape.replace('%', secret)} ${'. '.repeat(50_000)}`;
    const shown =
      line
        .match(/[^]{1,16}/g)!
        .map((chunk) => stream.push(chunk))
        .join('') + stream.end();
    expect(shown.replaceAll('. ', '')).toBe('<REDACTED> ');
  }
  expect(new RedactingStream(new Redactor()).push(`\x1b[31mghp_\x1b[0m${secret}\n`)).toBe('<REDACTED>\n');
});

test('hashes, token IDs, references and prompts are left alone', () => {
  expect(new Redactor().text(INNOCENT)).toBe(INNOCENT);
  const result = {
    prompt: 'The password: swordfish',
    token: 17,
    tokens: [{ id: 5, text: ' password' }],
    hash: made(64, 'abcdef01'),
  };
  expect(new Redactor().value(result)).toEqual(result);
});

test('no secret reaches the database, its files or any export', async () => {
  const history = freshHistory();
  const [fromEnvironment, fromFlag] = ['plain-looking-words', made(12)];
  vi.stubEnv('SERVICE_TOKEN', fromEnvironment);
  // Each write of the script ends inside a secret, and both streams carry them.
  const script = `const text = require('fs').readFileSync('settings.txt', 'utf8') + process.env.SERVICE_TOKEN + ' ' + process.argv[3] + '\\n';
    (async () => {
      for (const part of text.match(/[^]{1,29}/g)) {
        process.stdout.write(part), process.stderr.write(part);
        await new Promise((done) => setTimeout(done, 1));
      }
      process.exitCode = 1;
    })();`;
  const { folder } = repository([{ 'leak.js': script, 'settings.txt': '' }]);
  writeFiles(folder, { 'settings.txt': `${LOG}${INNOCENT}\n` });
  let streamed = '';
  const loop = {
    kind: 'command' as const,
    folder,
    command: [NODE, 'leak.js', '--password', fromFlag, fromEnvironment],
  };
  const id = await openInvestigation(
    { loop, symptom: LOG, irreversible: true },
    { onOutput: (text) => void (streamed += text) },
  );
  const trace = writeTraceFile({
    tokens: [1, 2],
    recordings: new Map(),
    metadata: { prompt: `Use ghp_${SECRETS[4]}`, runtime: LOG },
  });
  const runId = history.saveRun({
    kind: 'capture',
    title: LOG,
    verdict: null,
    request: { LOG },
    result: [LOG],
    traces: { trace },
  });
  await performAction(id, { type: 'attach', runId }, {});
  await performAction(id, { type: 'note', text: LOG }, {});
  await performAction(id, { type: 'ledger', ledger: 'failing', row: { name: 'api_key', value: SECRETS[25] } }, {});

  const out = folderWith();
  for (const format of ['markdown', 'html', 'json', 'bundle'] as const)
    await exportReport(id, format, { path: join(out, format) }, {});
  const bundled = Object.values(unzipSync(readFileSync(join(out, 'bundle')))).map((bytes) =>
    Buffer.from(bytes).toString('latin1'),
  );
  const stored = Object.values(contentsOf(history.folder));
  const everything = [streamed, ...stored, ...Object.values(contentsOf(out)), ...bundled].join('\n');
  expect(
    leaks(
      everything.toLowerCase(),
      [...SECRETS, fromEnvironment, fromFlag].map((secret) => secret.toLowerCase()),
    ),
  ).toEqual([]);

  const { entries } = loadInvestigation(history, id);
  expect(entries[0]).toMatchObject({ git: { diff: expect.stringContaining(INNOCENT.split('\n')[0]) } });
  for (const line of INNOCENT.split('\n')) expect(streamed).toContain(line);
  // A redacted prompt would not give these tokens, so the stored trace claims none.
  const kept = await readTraceFile(memorySource('trace', readFileSync(history.tracePath(runId, 'trace')!)));
  expect([kept.tokens, kept.metadata.prompt]).toEqual([[1, 2], undefined]);
  await expect(performAction(id, { type: 'run', allowRepeats: true }, {})).rejects.toMatchObject({
    code: 'redacted-loop',
  });
});

test('a loop takes a secret from the environment by name', async () => {
  const history = freshHistory();
  vi.stubEnv('DOOR_WORD', 'open sesame');
  const command = [NODE, '-e', 'console.log(process.argv[1], process.argv[1].length)', '${env:DOOR_WORD}'];
  const loop = { kind: 'command' as const, folder: folderWith(), command };
  const { output, runId } = await runLoop(history, loop, {}, {});
  expect(output).toBe('<REDACTED> 11\n');
  expect(history.requireRun(runId).request).toMatchObject({ loop: { command } });
  expect(leaks(Object.values(contentsOf(history.folder)).join(), ['open sesame'])).toEqual([]);
  vi.stubEnv('DOOR_WORD', undefined);
  await expect(runLoop(history, loop, {}, {})).rejects.toMatchObject({ code: 'missing-secret' });
});
