// What `npm test` runs. `npm run test:quick` runs its `core` project, less the files that are tagged slow.
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

/** Long journeys through what quicker tests check piece by piece. With them, `.ci/run` would pass 15 minutes. */
export const LONG = [
  'test/browser/{harness-view,investigation,kernel-lab,name-map,results,stored-runs,typed-work}.test.ts',
  'test/convert/killed.test.ts',
];

// The default leaves one core free, which on two is half of them.
export const LIMITS = { maxWorkers: '100%', testTimeout: 120_000, hookTimeout: 120_000 };
export const WITH_BUILD = { globalSetup: ['test/support/build.ts'] };

const CORE_FOLDERS =
  'compute,config,convert,diagnosis,drop,formats,inspection,integrity,model,packed,reduce,reference,server,trace';
const NEEDS_MOCKS_OR_BUILD = /\bvi\.(mock|spyOn)\(|\b(CLI|ensureBuilt)\b|\bfaultline\(/;

const CORE = globSync(`test/{${CORE_FOLDERS}}/*.test.ts`, { cwd: import.meta.dirname })
  .filter((file) => !NEEDS_MOCKS_OR_BUILD.test(readFileSync(join(import.meta.dirname, file), 'utf8')))
  .map((file) => file.replaceAll('\\', '/'));

export default defineConfig({
  test: {
    name: 'unit',
    ...LIMITS,
    tags: [{ name: 'slow', description: 'It takes ten seconds or so, and test:quick leaves it out.' }],
    // They start in the order of their names, so the core's short files fill the time beside the last long one.
    projects: [
      {
        extends: true,
        test: {
          name: 'app',
          include: ['test/**/*.test.ts'],
          exclude: ['test/interop/**', ...LONG, ...CORE],
          ...WITH_BUILD,
        },
      },
      {
        extends: true,
        test: {
          name: 'core',
          include: CORE,
          // Node runs the source itself, and each worker loads and optimizes it once for all of its files.
          experimental: { viteModuleRunner: false, nodeLoader: false },
          isolate: false,
          setupFiles: ['test/support/shared-worker.ts'],
        },
      },
    ],
  },
});
