import type { DiagnosisRequest } from '../diagnosis/result.ts';

/** What a user comes with. */
export type Way = 'file' | 'server' | 'runtime' | 'dumps';

/** The start of a diagnosis, from one thing that was dropped or pasted. */
export interface Start {
  way: Way;
  request: Partial<DiagnosisRequest>;
  /** What was given and is not in the request. */
  note?: string;
}

/** `paths`: files that make several things, or none that can be diagnosed, so that each needs a role. */
export type Given = Start | { paths: string[] };
