import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

// Each thread and each spawned command would otherwise compile its code anew.
process.env.NODE_COMPILE_CACHE ??= join(import.meta.dirname, '.cache', 'compiled');

/** Long journeys through what quicker tests check piece by piece. With them, `.ci/run` would pass 15 minutes. */
const LONG = [
  'test/browser/{harness-view,investigation,kernel-lab,name-map,results,stored-runs,typed-work}.test.ts',
  'test/convert/killed.test.ts',
];

const CORE_FOLDERS =
  'compute,config,convert,diagnosis,drop,formats,inspection,integrity,model,packed,reduce,reference,server,trace';
const NEEDS_MOCKS_OR_BUILD = /\bvi\.(mock|spyOn)\(|\b(CLI|ensureBuilt)\b|\bfaultline\(/;

/** The tests of `src/core`. One that mocks a module or runs the build needs a process of its own, and stays in `unit`. */
const CORE = globSync(`test/{${CORE_FOLDERS}}/*.test.ts`, { cwd: import.meta.dirname })
  .filter((file) => !NEEDS_MOCKS_OR_BUILD.test(readFileSync(join(import.meta.dirname, file), 'utf8')))
  .map((file) => file.replaceAll('\\', '/'));

const withBuild = { globalSetup: ['test/support/build.ts'] };

export default defineConfig({
  test: {
    // The default leaves one core free, which on two is half of them.
    maxWorkers: '100%',
    testTimeout: 120_000,
    hookTimeout: 120_000,
    globalSetup: ['scripts/build-simd.js'],
    tags: [
      { name: 'slow', description: 'A file of the core that test:quick leaves out, since it takes ten seconds or so.' },
    ],
    // They start in the order of their names, so the core's short files fill the time beside the last long one.
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/interop/**', ...LONG, ...CORE],
          ...withBuild,
        },
      },
      {
        extends: true,
        test: {
          name: 'unit-core',
          include: CORE,
          // Node runs the source itself, and each worker loads and optimizes it once for all of its files.
          experimental: { viteModuleRunner: false, nodeLoader: false },
          isolate: false,
          setupFiles: ['test/support/shared-worker.ts'],
        },
      },
      { extends: true, test: { name: 'long', include: LONG, ...withBuild } },
      {
        extends: true,
        test: { name: 'interop', include: ['test/interop/**/*.test.ts'], testTimeout: 1_200_000, ...withBuild },
      },
    ],
  },
});
