import { beforeEach, vi } from 'vitest';
import type { Intent } from '../../src/core/config/profile.ts';
import { runHarness } from '../../src/main/harness/run-harness.ts';
import { temporaryFolder } from './fixtures.ts';

/** Gives each test of a file its own data folder. */
export function useFreshHome() {
  beforeEach(() => void vi.stubEnv('FAULTLINE_HOME', temporaryFolder()));
}

/** A short run of the demo model on Node, unless told otherwise. */
export async function harness(command: Intent, { request = {}, run = {}, patch = {} as unknown } = {}) {
  const config = {
    request: { modelId: 'demo', inferenceInput: { prompt: 'Ada has a green', maxTokens: 3 }, ...request },
    run: { surface: 'node', ...run },
  };
  return (await runHarness({ command, config, runtimeConfig: patch }, null, {})).result;
}

export function statuses({ checks }: { checks: { name: string; status: string }[] }) {
  return Object.fromEntries(checks.map(({ name, status }) => [name, status]));
}

/** A `residual` kernel that multiplies the branch by `gain`: sound at 1. */
export function residualKernel(gain: number) {
  return `
    @compute @workgroup_size(LANES)
    fn main(@builtin(global_invocation_id) id: vec3u) {
      let index = thread_index(id);
      if (index < params.count) { output[index] = stream[index] + branch[index] * ${gain.toFixed(4)}; }
    }`;
}
