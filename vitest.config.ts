import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

// Each job's thread and each spawned command loads the build, and would otherwise compile it anew.
process.env.FAULTLINE_USE_BUILD = '1';
process.env.NODE_COMPILE_CACHE ??= join(import.meta.dirname, '.cache', 'compiled');

/** Long journeys through what quicker tests check piece by piece. With them, `.ci/run` would pass 15 minutes. */
const LONG = [
  'test/browser/{harness-view,investigation,kernel-lab,name-map,results,stored-runs,typed-work}.test.ts',
  'test/convert/killed.test.ts',
];

export default defineConfig({
  test: {
    // The default leaves one core free, which on two is half of them.
    maxWorkers: '100%',
    testTimeout: 120_000,
    hookTimeout: 120_000,
    globalSetup: ['scripts/build-simd.js', 'test/support/build.ts'],
    projects: [
      { extends: true, test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/interop/**', ...LONG] } },
      { extends: true, test: { name: 'long', include: LONG } },
      { extends: true, test: { name: 'interop', include: ['test/interop/**/*.test.ts'], testTimeout: 1_200_000 } },
    ],
  },
});
