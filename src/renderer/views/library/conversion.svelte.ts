import type { ConvertRequest, ConvertResult } from '../../../core/convert/conversion.ts';
import { api } from '../../host/api.ts';
import { kept } from '../../host/kept.ts';
import { Job } from '../../shell/job.svelte.ts';
import { checkOf, models } from './models.svelte.ts';

/** The window's one conversion. It goes on when its view is left, and over a reload. */
class Conversion {
  readonly job = new Job();
  request = $state.raw<ConvertRequest | null>(null);
  /** With the library's ID of the output. */
  result = $state.raw<(ConvertResult & { id: string }) | null>(null);

  async run(request: ConvertRequest, host = kept('convert', request)): Promise<void> {
    this.request = request;
    this.result = null;
    const result = await this.job.run('Converting', async (task) => {
      const converted = await host.library.convert(request, task);
      const [entry] = await api.library.add([converted.out], task);
      await models.refresh();
      void checkOf(entry).run(entry, { against: converted.source });
      return { ...converted, id: entry.id };
    });
    this.result = result ?? null;
  }

  dismiss(): void {
    this.request = null;
    this.result = null;
    this.job.error = null;
    this.job.cancelling = false;
  }
}

export const conversion = new Conversion();
