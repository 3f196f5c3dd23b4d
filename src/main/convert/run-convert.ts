import { realpath, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { parseTarget, type ConvertRequest, type ConvertResult } from '../../core/convert/conversion.ts';
import { planConversion } from '../../core/convert/plan-conversion.ts';
import { DEFAULT_SHARD_BYTES } from '../../core/convert/rdrr/plan.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { Artifact } from '../../core/formats/artifact.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import type { Recorded } from '../../core/history/run.ts';
import { refuseDamage } from '../../core/model/inspect-model.ts';
import { loadModel } from '../../core/model/load-model.ts';
import type { Task } from '../../core/task.ts';
import { locate, pathOnDisk } from '../files/disk.ts';
import { recordVerdict } from '../history/record-verdict.ts';
import { runCheck } from '../integrity/run-check.ts';
import { resolveModelPath } from '../models/resolve.ts';
import { outputAt, requireReplaceable } from './output-files.ts';
import { outputPath, reportName, type Output } from './output-names.ts';
import { writeOutput } from './write-output.ts';

const SMALLEST_SHARD_BYTES = 4096;

/** Resolves only when the output is complete, and has been read back and compared with its source. */
export async function runConvert(request: ConvertRequest, task: Task = {}): Promise<ConvertResult> {
  const { format, type } = parseTarget(request.to, request.type);
  const { overwrite = false, shardSize: shardBytes = DEFAULT_SHARD_BYTES } = request;
  if (request.out.trim() === '') throw new FaultlineError('usage', 'Give the path to write to.');
  const canShard = format === 'rdrr' && Number.isSafeInteger(shardBytes) && shardBytes >= SMALLEST_SHARD_BYTES;
  if (request.shardSize !== undefined && !canShard) {
    throw new FaultlineError(
      'usage',
      `A shard size is for RDRR only, and is a whole number of bytes from ${SMALLEST_SHARD_BYTES} up.`,
    );
  }
  const output = outputAt(request.out, format);
  await requireReplaceable(output, overwrite);

  const sourcePath = await resolveModelPath(request.source, task);
  const source = await openArtifact(await locate(sourcePath));
  if (source.format !== 'safetensors') {
    throw new FaultlineError(
      'unsupported-format',
      `${source.name} is ${source.format.toUpperCase()}. Faultline converts from safetensors only.`,
    );
  }
  const model = await loadModel(source);
  if (model.weights.values().some(({ stored }) => stored.packing)) {
    const message = `${source.name} is quantized already, and would be rounded twice. Convert the model that it was made from.`;
    throw new FaultlineError('unsupported-setting', message);
  }
  await requireApart(source, output);
  const { findings } = await runCheck({ path: sourcePath }, task);
  refuseDamage(source.name, findings);

  const tooWide = findings.filter(({ code }) => code === 'f16-range');
  const keepWide = new Set(tooWide.flatMap(({ tensor }) => tensor ?? []));
  const modelId = basename(outputPath(output)).replace(/\.gguf$/i, '');
  const plan = await planConversion(source, model, { format, type, modelId, keepWide, shardBytes });
  const written = await writeOutput({ plan, model, sourcePath, output, overwrite, modelId, type }, task);
  const reportInfo = { backend: 'node-fs', path: join(output.folder, reportName(output)) } as const;
  return { verdict: 'complete', source: sourcePath, out: outputPath(output), format, type, reportInfo, ...written };
}

/** An RDRR folder has tokenizer files of its own, so it cannot be the source's folder. */
async function requireApart(source: Artifact, output: Output): Promise<void> {
  if (output.file || !(await stat(output.folder).catch(() => null))) return;
  const sourceFolder = dirname(await pathOnDisk(source.folder, 'config.json'));
  if ((await realpath(sourceFolder)) !== (await realpath(output.folder))) return;
  throw new FaultlineError('output-exists', `${output.folder} is the source's own folder. Give another one.`);
}

/** `runConvert`, kept in history. */
export function recordConvert(request: ConvertRequest, task: Task = {}): Promise<Recorded<ConvertResult>> {
  const title = `${basename(request.source)} to ${request.to.toUpperCase()} ${request.type.toUpperCase()}`;
  return recordVerdict({ kind: 'convert', title, request }, async () => {
    const result = await runConvert(request, task);
    return { verdict: result.verdict, result };
  });
}
