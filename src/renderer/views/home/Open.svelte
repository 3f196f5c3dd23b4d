<script lang="ts">
  import ArrowUpDown from '@lucide/svelte/icons/arrow-up-down';
  import FileCheck from '@lucide/svelte/icons/file-check';
  import Stethoscope from '@lucide/svelte/icons/stethoscope';
  import Button from '../../components/Button.svelte';
  import Facts from '../../components/Facts.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import Page from '../../components/Page.svelte';
  import Panel from '../../components/Panel.svelte';
  import { Job } from '../../shell/job.svelte.ts';
  import { navigate } from '../../shell/navigation.svelte.ts';
  import { addAndCheck } from '../library/adding.ts';
  import { baseName, folderOf } from '../../host/paths.ts';

  /** A JSON array. */
  const { paths: pathsJson }: { paths: string } = $props();

  let paths: string[] = $derived(JSON.parse(pathsJson));
  const job = new Job();

  /** Two things are compared with each other. More, or a model's own files, stand for the folder that holds them. */
  const isOneModel = $derived(
    paths.length > 2 || (paths.length === 2 && paths.some((path) => /(config|manifest)\.json$/.test(path))),
  );
  const [candidate, reference] = $derived(isOneModel ? [folderOf(paths[0])] : paths);
  const name = $derived(paths.length === 1 ? baseName(paths[0]) : `${paths.length} files`);
</script>

<Page title="Open {name}" subtitle="What do you want to know?">
  <div class="columns">
    <Panel title="Are its files sound?">
      <p class="muted">Finds missing, truncated or damaged shards and unfinished conversions. It needs no reference.</p>
      <div class="row">
        <Button
          icon={FileCheck}
          disabled={job.running}
          onclick={() => job.run('Adding to the library', (task) => addAndCheck(paths, task))}
        >
          Check the files
        </Button>
      </div>
      <JobStatus {job} />
    </Panel>
    <Panel title="Why does it answer wrongly?">
      <p class="muted">Compares a model or a trace with a reference, and finds the first boundary where they part.</p>
      <Facts facts={{ Candidate: candidate, Reference: reference }} />
      <div class="row">
        <Button icon={Stethoscope} onclick={() => navigate('diagnosis', { candidate, reference: reference ?? '' })}>
          Diagnose
        </Button>
        {#if reference}<Button variant="quiet" icon={ArrowUpDown} onclick={() => (paths = paths.toReversed())}>
            Swap them
          </Button>{/if}
      </div>
    </Panel>
  </div>
</Page>
