import type { DeviceInfo } from '../gpu/device.ts';
import type { Task } from '../task.ts';
import type { Recording, Trace } from '../trace/trace.ts';
import type { InferenceJob, InferenceOutcome, Runner, ServedModel } from './surface.ts';

/** `trace` counts through the outcome's traces. */
type SendRecording = (trace: number, name: string, recording: Recording) => Promise<void>;

/** A runner in a page. A real model's traces outgrow one message, so they come ahead of the outcome, a step at a time. */
export interface PageRunner extends Omit<Runner<ServedModel>, 'runInference'> {
  /** Null where it has no adapter. */
  describe(): Promise<DeviceInfo | null>;
  runInference(job: InferenceJob<ServedModel>, send: SendRecording, task: Task): Promise<InferenceOutcome>;
}

/** The page's side. It leaves the outcome's traces empty. */
export async function sendRecordings(outcome: InferenceOutcome, send: SendRecording): Promise<InferenceOutcome> {
  for (const [index, trace] of tracesOf(outcome).entries()) {
    for (const [name, recording] of trace.recordings) await send(index, name, recording);
    trace.recordings = new Map();
  }
  return outcome;
}

/** The host's side. */
export async function runInPage(
  page: PageRunner,
  job: InferenceJob<ServedModel>,
  task: Task,
): Promise<InferenceOutcome> {
  const received: Parameters<SendRecording>[] = [];
  const outcome = await page.runInference(job, async (...part) => void received.push(part), task);
  const traces = tracesOf(outcome);
  for (const [index, name, recording] of received) traces[index].recordings.set(name, recording);
  return outcome;
}

function tracesOf({ trace, evidence }: InferenceOutcome): Trace[] {
  return [trace, evidence?.trace, evidence?.prefillTrace].filter((each) => each !== null && each !== undefined);
}

/** The globals through which the `browser` surface's page and the command that opened it pass messages. */
export interface SurfacePage {
  toHost(message: string): void;
  fromHost(message: string): void;
}
