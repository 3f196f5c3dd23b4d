import type { ValueOrigin } from '../config/origins.ts';
import type { ProfileFile, ProfileSummary } from '../config/profile.ts';
import type { HarnessInput } from '../config/request.ts';
import type { RuntimeConfig } from '../config/runtime-schema.ts';
import type { HarnessResult } from '../harness/result.ts';
import type { PageRunner } from '../harness/page-runner.ts';
import type { Task } from '../task.ts';

/** What a command would run with. */
export interface ConfigPreview {
  config: RuntimeConfig;
  origins: ValueOrigin[];
  /** The config with the profile alone: no patch, and no prompt from the request. */
  profileConfig: RuntimeConfig;
  warnings: string[];
}

export interface HarnessApi {
  /** `window` is the page's own WebGPU, which stands in for the `browser` surface. */
  run(input: HarnessInput, window: PageRunner, task: Task): Promise<HarnessResult>;
  /** Downloads nothing, and reads no weights. */
  preview(input: HarnessInput): Promise<ConfigPreview>;
  listProfiles(): Promise<ProfileSummary[]>;
  /** Returns the profile's ID. */
  saveProfile(name: string, file: ProfileFile, options: { overwrite: boolean }): Promise<string>;
}
