import { svelte } from '@sveltejs/vite-plugin-svelte';
import { defineConfig, type UserConfig } from 'electron-vite';

/** On a busy machine, this check prints advice about every bundle. */
const checks = { bundlerTimings: false };

const main: UserConfig['main'] = {
  // Its Node entry declares `require`, as electron-vite's shim does too, and a chunk with both cannot load.
  resolve: { alias: [{ find: /^fflate$/, replacement: 'fflate/browser' }] },
  build: {
    rolldownOptions: {
      checks,
      input: {
        cli: 'src/cli/main.ts',
        electron: 'src/main/hosts/electron/main.ts',
        'job-worker': 'src/main/jobs/worker.ts',
        'scan-worker': 'src/main/integrity/scan-worker.ts',
      },
    },
  },
};

/** A sandboxed preload must be one CommonJS file that requires only `electron`. */
const preload: UserConfig['preload'] = {
  build: {
    externalizeDeps: false,
    rolldownOptions: {
      input: { bridge: 'src/preload/bridge.ts' },
      output: { format: 'cjs', entryFileNames: '[name].cjs' },
    },
  },
};

const renderer: UserConfig['renderer'] = {
  plugins: [svelte({ configFile: false })],
  worker: { format: 'es', rolldownOptions: { checks } },
  build: {
    minify: true,
    // The content security policy allows no data: scripts or fonts.
    assetsInlineLimit: 0,
    // Monaco is large, and loaded only when an editor is shown.
    chunkSizeWarningLimit: 5000,
    rolldownOptions: {
      checks,
      // Otherwise every component of bits-ui is compiled, for the few that are used.
      experimental: { lazyBarrel: true },
      input: {
        index: 'src/renderer/index.html',
        surface: 'src/renderer/surface.html',
      },
    },
  },
};

// scripts/build.js names the parts whose sources have changed.
const parts = process.env.FAULTLINE_BUILD_PARTS?.split(',');

export default defineConfig(
  Object.fromEntries(Object.entries({ main, preload, renderer }).filter(([part]) => parts?.includes(part) ?? true)),
);
