// `faultline reduce`: a failed diagnosis as files that a maintainer can use without Faultline.
import { join, resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { memorySource, type ByteSource } from '../../core/formats/byte-source.ts';
import { writeSafetensors } from '../../core/formats/safetensors/write.ts';
import { withoutFolders } from '../../core/reduce/local-paths.ts';
import { REPRODUCER_FILE, writeReadme, type Story } from '../../core/reduce/readme.ts';
import { cutReproducer } from '../../core/reduce/reproducer.ts';
import type { CutDownModel, ReduceRequest, ReduceResult } from '../../core/reduce/request.ts';
import { advance, type Task } from '../../core/task.ts';
import { withAllCores } from '../compute/threads.ts';
import { fileSource } from '../files/disk.ts';
import { resourcePath } from '../files/paths.ts';
import { typedPath } from '../files/typed-path.ts';
import { requireWritable, writeUserFile } from '../files/user-file.ts';
import { cutModel } from './cut-model.ts';
import { diagnoseCommand, publicCommand, runtimeRunOf, type RuntimeRun } from './runtime-run.ts';
import { openStoredRun, type StoredRun } from './stored-run.ts';

const [CHECK_FILE, README_FILE] = ['check.py', 'README.md'];

/** Nothing is written unless all of it can be. */
export async function runReduce(request: ReduceRequest, task: Task = {}): Promise<ReduceResult> {
  if (request.out.trim() === '') throw new FaultlineError('usage', 'Give a folder to write the reproducer in.');
  const out = resolve(typedPath(request.out));
  const options = { overwrite: request.overwrite ?? false };
  for (const name of [REPRODUCER_FILE, CHECK_FILE, README_FILE]) await requireWritable(join(out, name), options);

  advance(task, { label: 'Replaying the wrong stage' });
  const stored = await openStoredRun(request.run, task);
  const reproducer = await withAllCores(() => cutReproducer(stored));
  const run = runtimeRunOf(stored);
  const cut = request.model ? await cutModel(stored, run, task) : null;

  const { description, tensors, error } = reproducer;
  const readme = writeReadme(storyOf(stored, run, cut?.model), reproducer);
  const files = new Map<string, ByteSource>([
    [REPRODUCER_FILE, memorySource('', writeSafetensors(tensors, { reproducer: JSON.stringify(description) }))],
    [CHECK_FILE, await fileSource(resourcePath('reproducer', CHECK_FILE))],
    [README_FILE, memorySource('', new TextEncoder().encode(readme))],
    ...(cut?.files ?? []),
  ]);
  advance(task, { label: 'Writing the reproducer' });
  for (const name of files.keys()) await requireWritable(join(out, name), options);
  for (const [name, bytes] of files) await writeUserFile(join(out, name), bytes, options);

  const { output, steps, tolerance } = description;
  return {
    runId: stored.id,
    out,
    files: [...files].map(([name, { size }]) => ({ name, bytes: size })),
    stage: output.name,
    operations: steps.map(({ operation }) => operation),
    token: output.tokens[0],
    columns: output.columns,
    error,
    tolerance,
    model: cut?.model ?? null,
  };
}

function storyOf(stored: StoredRun, run: RuntimeRun | null, model: CutDownModel | undefined): Story {
  const { result, wrong, cause, request, reference, loaded, candidate } = stored;
  const stated = candidate.metadata.command;
  const paths = [request.candidate, request.reference, request.model, reference.path, loaded?.path, run?.candidate];
  const known = [...paths, stated?.[1]].filter((path) => path !== undefined).filter((path) => !path.startsWith('hf:'));
  // The prompt is the runtime's input, and must stay as it was even where it holds a path.
  const isPrompt = (word: string): boolean => word === run?.prompt || word === candidate.metadata.prompt;
  const shared = (words: string[]): string[] =>
    words.map((word) => (isPrompt(word) ? word : withoutFolders(word, known)));
  // Another writer's command is one line, which is shown as it is.
  const sharedCommand = (words: string[]): Story['command'] =>
    words.length === 1 ? withoutFolders(words[0], known) : shared(words);
  const words = run ? publicCommand(run, stored) : stated;
  return {
    result: { ...withoutFolders(result, known), tokens: result.tokens },
    wrong,
    cause: withoutFolders(cause, known),
    command: words ? sharedCommand(words) : null,
    cut: run && model ? { ...model, command: shared(commandForCut(model, run, stored)) } : null,
  };
}

function commandForCut({ name, reference }: CutDownModel, run: RuntimeRun, stored: StoredRun): string[] {
  const onCut = { ...run, candidate: name };
  return reference === null ? publicCommand(onCut, stored) : diagnoseCommand(onCut, reference);
}
