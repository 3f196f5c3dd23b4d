import type { HarnessRunOptions } from '../../../core/config/request.ts';
import { FaultlineError } from '../../../core/errors.ts';
import { advance, type Task } from '../../../core/task.ts';
import type { HarnessPlan } from '../plan.ts';
import { openNodeSurface } from './node.ts';
import { pageSurface, type RunnerPage } from './page.ts';
import type { Surface } from './surface.ts';

const ADVICE = {
  node:
    'Node has no WebGPU adapter. It needs a GPU driver with Vulkan, Metal or Direct3D 12, or on Linux the packages ' +
    'libvulkan1 and chromium for a software one, and it never runs inside the packaged app.',
  browser:
    'No browser with a WebGPU adapter was found. Install Chrome, Chromium or Edge, run ' +
    '"npx playwright-core install chromium", or set run.browser.executablePath.',
  window: 'This window has no WebGPU adapter. Open the workbench in Chrome or Edge with a working GPU driver.',
};

const WINDOW = { requestedChannel: null, channel: 'window', executablePath: null, version: null, console: [] };

/** `window` stands in for a headless browser. `auto` is decided here, before any run, so a failed run is never retried. */
export async function openSurface(
  choice: HarnessRunOptions['surface'],
  { request, run }: Pick<HarnessPlan, 'request' | 'run'>,
  window: RunnerPage | null,
  task: Task,
): Promise<Surface> {
  const advice: string[] = [];
  if (choice !== 'browser') {
    const surface = await openNodeSurface();
    if (surface) return surface;
    advice.push(ADVICE.node);
  }
  if (choice !== 'node') {
    advance(task, { label: 'Starting the browser' });
    const cache = run.browser?.opfsCache === false ? null : request.cacheMode;
    const surface = window
      ? await pageSurface(window, WINDOW, cache)
      : await (await import('./browser.ts')).openBrowserSurface(run.browser ?? {}, cache, task);
    if (surface) return surface;
    advice.push(window ? ADVICE.window : ADVICE.browser);
  }
  if (choice !== 'auto' && request.workload !== 'parity') advice.push('Or set run.surface to "auto".');
  throw new FaultlineError('no-surface', advice.join(' '));
}
