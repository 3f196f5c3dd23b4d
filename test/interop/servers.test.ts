// Real servers, each started here on a free loopback port. FAULTLINE_OLLAMA names the ollama program.
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { DiagnosisRequest, DiagnosisResult } from '../../src/core/diagnosis/result.ts';
import { runConvert } from '../../src/main/convert/run-convert.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { diagnosisOf } from '../support/diagnosis.ts';
import { listening, standInFor } from '../support/local-server.ts';
import { fixture, modelPath, PROMPT, temporaryFolder } from '../support/fixtures.ts';
import { withLlamaServer, withServer } from '../support/server-process.ts';
import { textAloneOf } from '../support/stand-in-servers.ts';

const { FAULTLINE_LLAMA_CPP, FAULTLINE_PYTHON, FAULTLINE_OLLAMA } = process.env;
const QUANTIZED = fixture('gguf', 'llama-q4_k_m.gguf');

const diagnosed = (candidate: string, more: Partial<DiagnosisRequest> = {}) =>
  diagnosisOf({ candidate, reference: 'demo', ...more });

function expectOutcome({ verdict, causes, summary, server }: DiagnosisResult, ...expected: string[]) {
  const confirmed = causes.filter((cause) => cause.confirmed).map(({ id }) => id);
  expect([verdict, ...confirmed], `${summary}\n${JSON.stringify(server?.checks, null, 1)}`).toEqual(expected);
}

function expectRangeToHold({ server }: DiagnosisResult, value: number) {
  const [least, most] = server!.ranking[0].range!;
  expect(least).toBeLessThanOrEqual(value);
  expect(most).toBeGreaterThanOrEqual(value);
}

async function demoAsGguf(type: string) {
  const [full, out] = ['full', type].map((name) => join(temporaryFolder(), `${name}.gguf`));
  await runConvert({ source: 'demo', to: 'gguf', type: 'F16', out: full });
  execFileSync(join(FAULTLINE_LLAMA_CPP!, 'llama-quantize'), [full, out, type], { stdio: 'ignore' });
  return out;
}

/** The same server as if on another machine, where its file cannot be read. */
function withoutItsFile(url: string) {
  return listening(async (request, response) => {
    const body = request.method === 'POST' ? Buffer.concat(await request.toArray()) : undefined;
    const reply = await fetch(url + request.url, { method: request.method, body });
    response.writeHead(reply.status).end((await reply.text()).replaceAll('"model_path"', '"elsewhere"'));
  });
}

async function withTextAlone(url: string) {
  return listening(await textAloneOf(url, await (await openModel('demo')).tokenizer()));
}

test.for([
  ['sglang', 'SGLang', 'match'],
  ['chat-only', 'OpenAI-compatible', 'match'],
  ['text-only', 'LM Studio', 'inconclusive'],
] as const)('the stand-in for a correct %s is not red', async ([kind, software, verdict]) => {
  const result = await diagnosed(await listening(await standInFor(kind)));
  expectOutcome(result, verdict);
  expect(result.server?.software).toBe(software);
});

test('a wrong RoPE base is fitted on one half of a saved response, and confirmed on the other', async () => {
  const result = await diagnosed(fixture('responses', 'rope-base-1000.json'), { prompt: PROMPT, model: QUANTIZED });
  expectOutcome(result, 'diverged', 'rope-theta');
  expect(result.causes[0].patch).toMatchObject({ model: { rope: { theta: expect.closeTo(1000, -2.5) } } });
  expectRangeToHold(result, 1000);
});

describe.skipIf(!FAULTLINE_LLAMA_CPP)('llama-server', () => {
  test('a correct one matches, by the file that it says it runs', async () => {
    const result = await withLlamaServer(QUANTIZED, [], diagnosed);
    expectOutcome(result, 'match');
    expect(result.server?.fit?.assumes).toContain('llama-q4_k_m.gguf');
  });

  test('a file that it does not run is refused', async () => {
    const model = await demoAsGguf('Q8_0');
    await expect(withLlamaServer(QUANTIZED, [], (url) => diagnosed(url, { model }))).rejects.toThrow('does not run');
  });

  test.for([
    ['Q8_0', []],
    ['Q2_K', []],
    ['F16', ['-fa', 'on', '-ctk', 'q4_0', '-ctv', 'q4_0']],
  ] as const)('%s %j is not red without its file', async ([type, flags]) => {
    const result = await withLlamaServer(await demoAsGguf(type), [...flags], async (url) =>
      diagnosed(await withoutItsFile(url)),
    );
    expect(result.server?.fit?.assumes).not.toContain('.gguf');
    expect(result.verdict, result.summary).not.toBe('diverged');
  });

  test('a saved response of unknown weights is no answer', async () => {
    const result = await diagnosed(fixture('responses', 'correct.json'), { prompt: PROMPT });
    expectOutcome(result, 'inconclusive');
    expect(result.summary).toContain('--model');
  });

  test("--rope-scale is named where it acts on top of the file's llama3 scaling", async () => {
    const flags = ['--rope-scaling', 'linear', '--rope-scale', '1.25'];
    const result = await withLlamaServer(await demoAsGguf('Q8_0'), flags, diagnosed);
    expectOutcome(result, 'diverged', 'rope-scaling');
    expectRangeToHold(result, 1.25);
  });

  test('a wrong base is no repetition penalty where only the text is seen', async () => {
    const result = await withLlamaServer(QUANTIZED, ['--rope-freq-base', '50'], async (url) =>
      diagnosed(await withTextAlone(url), { model: QUANTIZED }),
    );
    expect(result.server?.evidence).toBe('text');
    expect(result.causes.map(({ id }) => id)).not.toContain('repetition-penalty');
    expect(result.verdict).toBe('diverged');
  });

  test('a default repetition penalty is named', async () => {
    const result = await withLlamaServer(QUANTIZED, ['--repeat-penalty', '1.8'], diagnosed);
    expectOutcome(result, 'diverged', 'repetition-penalty');
  });

  test.skipIf(!FAULTLINE_PYTHON)('Transformers can be the reference', async () => {
    const inTransformers = (url: string) => diagnosed(url, { referenceEngine: 'transformers' });
    expectOutcome(await withLlamaServer(QUANTIZED, [], inTransformers), 'match');
    const faulty = await withLlamaServer(
      QUANTIZED,
      ['--override-kv', 'tokenizer.ggml.add_bos_token=bool:false'],
      inTransformers,
    );
    expectOutcome(faulty, 'diverged', 'bos-missing');
    expect(faulty.reference.engine).toBe('transformers');
    const epsilon = ['--override-kv', 'llama.attention.layer_norm_rms_epsilon=float:0.001'];
    expectOutcome(await withLlamaServer(QUANTIZED, epsilon, inTransformers), 'diverged', 'norm-epsilon');
  });
});

describe.skipIf(!FAULTLINE_PYTHON)("mlx-lm's server", () => {
  function served(config: object) {
    const folder = join(temporaryFolder(), 'model');
    cpSync(modelPath('llama'), folder, { recursive: true });
    const path = join(folder, 'config.json');
    writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), ...config }));
    const start = 'import torch; from mlx_lm.server import main; main()';
    const env = { ...process.env, HF_HUB_OFFLINE: '1', HF_HUB_CACHE: temporaryFolder() };
    const flags = ['-c', start, '--model', folder, '--host', '127.0.0.1', '--port'];
    return withServer((port) => [FAULTLINE_PYTHON!, [...flags, String(port)], { env }], diagnosed);
  }

  test('a correct one matches', async () => {
    const result = await served({});
    expectOutcome(result, 'match');
    expect(result.server).toMatchObject({ software: 'mlx-lm', evidence: 'log-probabilities' });
  });

  test('a wrong RoPE base is named', async () => {
    expectOutcome(await served({ rope_theta: 1000 }), 'diverged', 'rope-theta');
  });
});

describe.skipIf(!FAULTLINE_OLLAMA)('Ollama', () => {
  function served(modelfile: string) {
    const home = temporaryFolder();
    writeFileSync(join(home, 'Modelfile'), `FROM ${QUANTIZED}\nPARAMETER num_thread 1\n${modelfile}`);
    const envFor = (host: string) => ({
      ...process.env,
      HOME: home,
      OLLAMA_HOST: host,
      OLLAMA_MODELS: home,
      OLLAMA_NO_CLOUD: '1',
    });
    return withServer(
      (port) => [FAULTLINE_OLLAMA!, ['serve'], { env: envFor(`127.0.0.1:${port}`) }],
      (url) => {
        execFileSync(FAULTLINE_OLLAMA!, ['create', 'tiny'], { cwd: home, env: envFor(url), stdio: 'ignore' });
        return diagnosed(url);
      },
    );
  }

  test('a correct one matches', async () => {
    const result = await served('');
    expectOutcome(result, 'match');
    expect(result.server).toMatchObject({ software: 'Ollama', evidence: 'log-probabilities' });
  });

  test('a template that leaves out the roles is named', async () => {
    expectOutcome(await served('TEMPLATE "{{ .Prompt }}"\n'), 'diverged', 'chat-template');
  });
});
