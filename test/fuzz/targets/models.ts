import type { Artifact } from '../../../src/core/formats/artifact.ts';
import { requireRange } from '../../../src/core/formats/byte-source.ts';
import { openArtifact } from '../../../src/core/formats/open-artifact.ts';
import { checkContents } from '../../../src/core/integrity/check-contents.ts';
import type { Scanner } from '../../../src/core/integrity/scan/read-artifact.ts';
import { runScanJob } from '../../../src/core/integrity/scan/run-job.ts';
import { inspectModel } from '../../../src/core/model/inspect-model.ts';
import { loadModel } from '../../../src/core/model/load-model.ts';
import type { Model } from '../../../src/core/model/model.ts';
import { createCpuEngine } from '../../../src/core/reference/cpu-engine.ts';
import { createHasher } from '../../../src/main/integrity/hashers.ts';
import type { Dice } from '../dice.ts';
import { locationOf, type Input, type Target } from '../inputs.ts';
import type { Files } from '../mutate/file.ts';
import { filesNamed, foldersWith } from '../seeds.ts';

function memoryScanner(files: Files): Scanner {
  function read(name: string, offset: number, target: Uint8Array) {
    const bytes = files.get(name)!;
    requireRange({ name, size: bytes.length }, offset, target.length);
    target.set(bytes.subarray(offset, offset + target.length));
  }
  return {
    threads: 1,
    createHasher,
    async run(jobs, listener) {
      for (const job of jobs) {
        const steps = runScanJob(job, { read, createHasher });
        let step = steps.next();
        for (; !step.done; step = steps.next()) listener.onBytes(job, step.value);
        listener.onResult(job, step.value);
      }
    },
  };
}

async function useTokenizer(model: Model) {
  const tokenizer = await model.tokenizer();
  const ids = tokenizer.encode('Ada has 12 owls.\n <|im_start|> é 🦉');
  tokenizer.decode([...ids, 0, tokenizer.size - 1, tokenizer.size]);
  tokenizer.renderChat([{ role: 'user', content: 'Hello' }]);
}

async function check(artifact: Artifact, files: Files, dice: Dice) {
  await inspectModel(artifact);
  if (dice.oneIn(8)) await checkContents(artifact, [], memoryScanner(files), {});
}

/** Goes on as `check` would, or as `diagnose` would. */
async function run(input: Input, dice: Dice) {
  const someFile = dice.oneIn(10) ? dice.pick([...input.files.keys()]) : undefined;
  const artifact = await openArtifact(locationOf({ ...input, file: input.file ?? someFile }));
  if (dice.oneIn(3)) return check(artifact, input.files, dice);
  const model = await loadModel(artifact);
  if (dice.oneIn(4)) await createCpuEngine(model).forward([0, model.spec.vocabSize - 1], 'prefill');
  await useTokenizer(model);
}

export const MODEL_TARGETS: Record<string, Target> = {
  safetensors: { seeds: (folders) => foldersWith(folders, /^model.*\.safetensors$/), run },
  gguf: { seeds: (folders) => filesNamed(folders, /\.gguf$/), run },
  rdrr: { seeds: (folders) => foldersWith(folders, /^shard_00000\.bin$/), run },
};
