import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { partName } from '../../core/api/diagnosis.ts';
import { joinRun } from '../../core/runtime/trace-recorder.ts';
import type { Task } from '../../core/task.ts';
import { Shelf } from '../../core/trace/shelf.ts';
import { readTraceFile } from '../../core/trace/trace-file.ts';
import type { Trace } from '../../core/trace/trace.ts';
import type { CandidateJob, CandidateRunner } from '../diagnosis/run-candidate.ts';
import { fileSource } from '../files/disk.ts';

/** Has the window make a run. Resolves to the path of its trace file, or to null where the window has no adapter. */
export type TraceFileMaker = (job: CandidateJob, task: Task) => Promise<string | null>;

export function runnerInWindow(makeTraceFile: TraceFileMaker): CandidateRunner {
  return async (job, task) => {
    const path = await makeTraceFile(job, task);
    return path === null ? null : readUploaded(path);
  };
}

/** Deletes the files, so that a later run in the same folder neither takes them for its own nor writes over them. */
async function readUploaded(path: string): Promise<Trace> {
  const shelf = new Shelf();
  const read = async (file: string): Promise<Trace> => readTraceFile(await fileSource(file), () => true, shelf);
  const parts: Trace['recordings'][] = [];
  while (existsSync(partName(path, parts.length))) {
    const file = partName(path, parts.length);
    parts.push((await read(file)).recordings);
    await rm(file);
  }
  const last = await read(path);
  await rm(path);
  return { ...last, recordings: joinRun([...parts, last.recordings], last.tokens?.length ?? 0) };
}
