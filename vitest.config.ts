import { join } from 'node:path';
import { defineConfig } from 'vitest/config';
import { LIMITS, LONG, WITH_BUILD } from './vitest.unit.config.ts';

// Each thread and each spawned command would otherwise compile its code anew.
process.env.NODE_COMPILE_CACHE ??= join(import.meta.dirname, '.cache', 'compiled');

export default defineConfig({
  test: {
    globalSetup: ['scripts/build-simd.js'],
    ...LIMITS,
    projects: [
      './vitest.unit.config.ts',
      { extends: true, test: { name: 'long', include: LONG, ...WITH_BUILD } },
      {
        extends: true,
        test: { name: 'interop', include: ['test/interop/**/*.test.ts'], testTimeout: 1_200_000, ...WITH_BUILD },
      },
    ],
  },
});
