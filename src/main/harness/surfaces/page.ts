import type { SharedLocation } from '../../../core/formats/remote-folder.ts';
import { hashContents } from '../../../core/harness/model-cache.ts';
import { runInPage, type PageRunner } from '../../../core/harness/page-runner.ts';
import type { BrowserInfo } from '../../../core/harness/result.ts';
import type { FileContents, ServedModel } from '../../../core/harness/surface.ts';
import type { Task } from '../../../core/task.ts';
import type { LocalModel } from '../local-model.ts';
import type { CacheChoice, Surface } from './surface.ts';

/** A page's WebGPU, and the way to let that page read a path. Flat, so that its functions can cross a thread. */
export interface RunnerPage extends PageRunner {
  share(path: string): Promise<SharedLocation>;
}

/** The `browser` surface over any page: a headless one, or the workbench's own. Null where it has no adapter. */
export async function pageSurface(page: RunnerPage, browser: BrowserInfo, cache: CacheChoice): Promise<Surface | null> {
  const deviceInfo = await page.describe();
  if (!deviceInfo) return null;

  async function serve({ path, artifact }: LocalModel, task: Task): Promise<ServedModel> {
    const location = await page.share(path);
    if (!cache) return { location, cache: null };
    const files: FileContents[] = [];
    for (const { name, source } of artifact.shards) {
      if (source) files.push({ ...(await hashContents(source, task)), name });
    }
    return { location, cache: { mode: cache, files } };
  }

  return {
    name: 'browser',
    deviceInfo,
    browser,
    async runInference(job, task) {
      const donors = new Map<string, ServedModel>();
      // A patch takes a tensor or two from these, so they are read from the host.
      for (const [name, { path }] of job.donors) donors.set(name, { location: await page.share(path), cache: null });
      return runInPage(page, { ...job, model: await serve(job.model, task), donors }, task);
    },
    checkKernels: (kernels, task) => page.checkKernels(kernels, task),
    close: async () => {},
  };
}
