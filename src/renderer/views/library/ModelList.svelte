<script lang="ts">
  import ArrowRightLeft from '@lucide/svelte/icons/arrow-right-left';
  import { onMount } from 'svelte';
  import { verdictNow } from '../../../core/integrity/library-entry.ts';
  import Badge from '../../components/Badge.svelte';
  import Button from '../../components/Button.svelte';
  import DropZone from '../../components/DropZone.svelte';
  import { formatBytes } from '../../../core/wording.ts';
  import { formatWhen } from '../../components/text.ts';
  import JobStatus from '../../components/JobStatus.svelte';
  import ModelField from '../../components/ModelField.svelte';
  import Page from '../../components/Page.svelte';
  import Panel from '../../components/Panel.svelte';
  import { Job } from '../../shell/job.svelte.ts';
  import { hrefOf, navigate } from '../../shell/navigation.svelte.ts';
  import { addAndCheck, takeDrop } from './adding.ts';
  import Copies from './Copies.svelte';
  import { checkOf, models, toneNow } from './models.svelte.ts';

  /** `adding` is a model to add at once. */
  const { adding }: { adding?: string } = $props();

  const job = new Job();
  let typed = $state('');

  function add(reference: string, replace = false): void {
    void job.run('Adding the model', (task) => addAndCheck(reference, task, { replace }));
  }

  onMount(() => {
    if (adding) add(adding, true);
  });
</script>

<Page title="Library" subtitle="Learn whether a model's files can be trusted. Every command accepts these IDs.">
  {#snippet actions()}<Button icon={ArrowRightLeft} onclick={() => navigate('convert')}>Convert</Button>{/snippet}
  <DropZone
    title="Drop a folder, a GGUF file, several shards or one loose shard"
    hint="Anywhere in the window will do. Or press to browse."
    onpaths={takeDrop}
  />
  <form
    class="add"
    onsubmit={(event) => {
      event.preventDefault();
      add(typed.trim());
    }}
  >
    <div class="grow"><ModelField label="Model to add" required bind:value={typed} /></div>
    <Button type="submit" disabled={job.running}>Add and check</Button>
  </form>
  <JobStatus {job} />
  {#if models.entries?.length}
    <Panel title="Models" flush>
      <table>
        <thead>
          <tr><th>ID</th><th>Verdict</th><th>Format</th><th class="number">Size</th><th>Checked</th><th>Path</th></tr>
        </thead>
        <tbody>
          {#each models.entries as entry (entry.id)}
            {const check = $derived(entry.lastCheck)}
            <tr>
              <td class="id"><a href={hrefOf({ view: 'library', params: { id: entry.id } })}>{entry.id}</a></td>
              <td title={entry.change}>
                {#if checkOf(entry).job.running}
                  <Badge tone="info">checking</Badge>
                {:else}
                  <Badge tone={toneNow(entry)}>{verdictNow(entry)}</Badge>
                {/if}
              </td>
              <td>{check?.format}</td>
              <td class="number">{check && formatBytes(check.bytes)}</td>
              <td class="id">{check && formatWhen(check.at)}</td>
              <td class="path muted truncate" title={entry.path}>
                {entry.isCopy ? 'A copy in the library' : entry.path}
              </td>
            </tr>
          {/each}
        </tbody>
      </table>
    </Panel>
  {/if}
  <Copies />
</Page>

<style>
  .add {
    display: flex;
    align-items: end;
    gap: var(--space-2);
  }

  .id {
    white-space: nowrap;
  }

  .path {
    width: 45%;
    max-width: 0;
  }
</style>
