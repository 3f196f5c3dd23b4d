<!-- @component Replaces the damaged files of a model in Hugging Face's cache. Shows nothing for any other model. -->
<script lang="ts">
  import { cachedDownloadAt, describeDownload } from '../../../core/model/hub-download.ts';
  import Button from '../../components/Button.svelte';
  import { api } from '../../host/api.ts';
  import type { Job } from '../../shell/job.svelte.ts';
  import { notify } from '../../shell/toasts.svelte.ts';

  const { path, job, ondownloaded }: { path: string; job: Job; ondownloaded: () => void } = $props();

  async function download(): Promise<void> {
    // The button may be gone by the end.
    const done = ondownloaded;
    const result = await job.run('Downloading again', (task) => api.library.download(path, task));
    if (!result) return;
    notify(describeDownload(result));
    done();
  }
</script>

{#if cachedDownloadAt(path)}<Button disabled={job.running} onclick={download}>Download again</Button>{/if}
