<!-- @component "Check again". A copy of dropped files is first made afresh, so that a fix to the originals is seen. -->
<script lang="ts">
  import RefreshCw from '@lucide/svelte/icons/refresh-cw';
  import { isCheckable } from '../../../core/drop/dropped.ts';
  import { FaultlineError } from '../../../core/errors.ts';
  import type { ListedEntry } from '../../../core/integrity/library-entry.ts';
  import Button from '../../components/Button.svelte';
  import Dialog from '../../components/Dialog.svelte';
  import DropZone from '../../components/DropZone.svelte';
  import { api } from '../../host/api.ts';
  import { freshCopies, knowsOriginal } from '../../host/drop.ts';
  import { showAndCheck } from './adding.ts';
  import { checkOf } from './models.svelte.ts';

  const { entry }: { entry: ListedEntry } = $props();

  const check = $derived(checkOf(entry));
  let isAsking = $state(false);

  async function checkAgain(): Promise<void> {
    const [earlier, { job }] = [entry, check];
    if (!earlier.isCopy) return check.repeat(earlier);
    isAsking = !knowsOriginal(earlier.path);
    if (isAsking) return;
    const renewed = await job.run(`Copying ${earlier.id} again`, async (task) => {
      const [path, ...moreShards] = await freshCopies([earlier.path, ...earlier.moreShards], task, {
        trustDates: false,
      });
      return api.library.replaceCopy(earlier.id, { path, moreShards });
    });
    if (renewed) await checkOf(renewed).repeat(renewed);
    else if (job.error?.code === 'original-gone') [job.error, isAsking] = [null, true];
  }

  async function replaceWith(paths: string[]): Promise<void> {
    const things = (await api.files.sortDrop(paths, {})).filter(isCheckable);
    if (things.length !== 1) {
      await api.library.discardCopies(paths);
      throw new FaultlineError(
        'usage',
        `That holds ${things.length || 'no'} models. Drop only the files of ${entry.id}.`,
      );
    }
    await showAndCheck([await api.library.replaceCopy(entry.id, things[0])]);
    isAsking = false;
  }

  function checkCopy(): void {
    isAsking = false;
    void check.repeat(entry);
  }
</script>

<Button icon={RefreshCw} disabled={check.job.running} onclick={checkAgain}>Check again</Button>
{#if isAsking}
  <Dialog title="Drop {entry.id} again" width={560} onclose={() => (isAsking = false)}>
    <p>
      The library has a copy of what was dropped, and the browser no longer lets Faultline read the original. Any fix
      that you have made since is not in the copy.
    </p>
    <DropZone title="Drop its files here" hint="Or press to browse, so that no copy is needed." onpaths={replaceWith} />
    {#snippet actions()}
      <Button onclick={() => (isAsking = false)}>Cancel</Button>
      <Button onclick={checkCopy}>Check the old copy</Button>
    {/snippet}
  </Dialog>
{/if}
