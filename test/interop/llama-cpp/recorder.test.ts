// With FAULTLINE_WRITE_FIXTURES set, this also writes the recordings that `npm test` reads.
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { GREEDY } from '../../../src/core/runtime/sampling.ts';
import { captureWithLlamaCpp } from '../../../src/main/capture/llama-cpp.ts';
import { compileRecorder } from '../../../src/main/capture/llama-cpp/compile.ts';
import { findInstallation, type Installation } from '../../../src/main/capture/llama-cpp/installation.ts';
import { recordWhole } from '../../../src/main/capture/llama-cpp/record.ts';
import { openModel } from '../../../src/main/models/resolve.ts';
import { diagnosisOf, findingOf } from '../../support/diagnosis.ts';
import { familyGguf } from '../../support/families.ts';
import { fixture, temporaryFolder } from '../../support/fixtures.ts';
import { againstOwnRun } from '../../support/whole-recordings.ts';
import { llamaCpp } from '../transformers/record.ts';

const RUNNABLE = readdirSync(fixture('families', 'gguf')).flatMap((file) => /^(.*)\.log\.gz$/.exec(file)?.[1] ?? []);
const UNPLACED: Record<string, string[]> = { 'gemma4-moe': ['expert_weights'], gemma4: ['layer_embedding'] };
const KEPT = ['deepseek-v3', 'qwen3-5-runnable', 'granite'];
const REQUEST = { prompt: 'Ada', decodeSteps: 1, sampling: GREEDY };
const LLAMA = fixture('gguf', 'llama-q4_k_m.gguf');

describe.skipIf(!llamaCpp)("llama.cpp's recorder", () => {
  test.each(RUNNABLE)('gives every boundary of %s, in prefill and decode', async (name) => {
    const [file, folder] = [familyGguf(name), temporaryFolder()];
    const model = await openModel(file);
    const built = await compileRecorder(findInstallation(llamaCpp) as Installation, temporaryFolder(), {});
    // llama.cpp's least context is past this Phi-3's original one, so the prompt must be too.
    const request = name === 'phi3' ? { ...REQUEST, prompt: 'HelloWorld42Z' } : REQUEST;
    const run = { file, model, isQuantized: false, request, args: [], location: llamaCpp };
    const trace = await recordWhole(run, { ...(built as { program: string }), settings: [], folder }, {});
    const { lacking, worst } = await againstOwnRun(model, trace);
    expect(lacking).toEqual(UNPLACED[name] ?? []);
    expect(worst.error, worst.name).toBeLessThan(name.endsWith('mxfp4') ? 0.05 : 0.01);
    for (const part of process.env.FAULTLINE_WRITE_FIXTURES && KEPT.includes(name) ? ['graph.tsv', 'nodes.f32'] : []) {
      writeFileSync(fixture('recorders', `${name}.${part}.gz`), gzipSync(readFileSync(join(folder, part))));
    }
  });

  test.each(RUNNABLE)('raises no alarm for %s', async (name) => {
    const [file, prompt] = [familyGguf(name), 'HelloWorld42Z'];
    const result = await diagnosisOf({
      candidate: file,
      reference: file,
      prompt,
      engine: undefined,
      with: 'llama.cpp',
    });
    // Builds that do not read yarn_truncate really turn gpt-oss's queries otherwise.
    const isKnownBug = result.causes[0]?.explanation.includes('truncate: false') && result.unexplained.length === 0;
    expect(result.verdict !== 'diverged' || isKnownBug, result.summary).toBe(true);
  });

  test.each([
    ['-fa off -ub 16', [undefined, undefined]],
    ['-fa on -ctk q8_0 -ctv q8_0 -ngl 0 -dev none -ot ffn=CPU', [undefined, undefined]],
    ['--rope-freq-base 10000', ['q_post_rope', 0, 'rope-theta']],
    ['--override-kv tokenizer.ggml.add_bos_token=bool:false', ['tokens', null, 'bos-missing']],
  ])('obeys %s', async (flags, finding) => {
    const request = { candidate: LLAMA, reference: 'demo', engine: undefined, arguments: flags.split(' ') };
    const result = await diagnosisOf({ ...request, with: 'llama.cpp' });
    expect(findingOf(result)).toEqual(finding);
    expect(result).toMatchObject({ gaps: [], coverage: { decodeRows: 4 } });
  });

  test('is built against a build tree, named by its checkout', async () => {
    const [checkout, prefix] = [temporaryFolder(), join(llamaCpp!, '..')];
    mkdirSync(join(checkout, 'build'));
    symlinkSync(join(prefix, 'lib'), join(checkout, 'build', 'bin'));
    writeFileSync(join(checkout, 'build', 'CMakeCache.txt'), `llama.cpp_SOURCE_DIR:STATIC=${checkout}\n`);
    for (const header of readdirSync(join(prefix, 'include')).filter((name) => /^(llama|gg).*\.h$/.test(name))) {
      cpSync(join(prefix, 'include', header), join(checkout, /^gg/.test(header) ? 'ggml' : '', 'include', header));
    }
    const trace = await captureWithLlamaCpp(LLAMA, REQUEST, { binary: checkout });
    expect(trace.recordings.get('logits')).toMatchObject({ kind: 'dense', rows: trace.tokens!.map((_, row) => row) });
  });

  test('gives way to the log where there is no compiler, and says what is lost', async () => {
    vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
    vi.stubEnv('CXX', join(temporaryFolder(), 'c++'));
    const trace = await captureWithLlamaCpp(LLAMA, REQUEST).finally(() => vi.unstubAllEnvs());
    expect(trace.recordings.get('embeddings')?.kind).toBe('sampled');
    expect(trace.metadata.notes?.join()).toMatch(/c\+\+ was not found.*no decode steps/);
  });
});
