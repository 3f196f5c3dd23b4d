import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // The default leaves one core free, which on two is half of them.
    maxWorkers: '100%',
    testTimeout: 120_000,
    hookTimeout: 120_000,
    globalSetup: ['scripts/build-simd.js'],
    projects: [
      { extends: true, test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/interop/**'] } },
      { extends: true, test: { name: 'interop', include: ['test/interop/**/*.test.ts'], testTimeout: 1_200_000 } },
    ],
  },
});
