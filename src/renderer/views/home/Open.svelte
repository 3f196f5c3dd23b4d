<!-- @component What was dropped or picked, each thing with its role, before anything runs. -->
<script lang="ts">
  import FileCheck from '@lucide/svelte/icons/file-check';
  import Stethoscope from '@lucide/svelte/icons/stethoscope';
  import { onMount } from 'svelte';
  import { isCheckable, isRunnable, type Dropped } from '../../../core/drop/dropped.ts';
  import {
    guessRoles,
    POSSIBLE_ROLES,
    requestFor,
    ROLE_TITLES,
    withRole,
    type Role,
  } from '../../../core/drop/roles.ts';
  import { count, list } from '../../../core/wording.ts';
  import Button from '../../components/Button.svelte';
  import DroppedThing from '../../components/DroppedThing.svelte';
  import DropZone from '../../components/DropZone.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import Page from '../../components/Page.svelte';
  import Panel from '../../components/Panel.svelte';
  import { api } from '../../host/api.ts';
  import { baseName } from '../../host/paths.ts';
  import { Job } from '../../shell/job.svelte.ts';
  import { newDiagnosis, runRequest } from '../diagnosis/session.svelte.ts';
  import { checkDropped } from '../library/adding.ts';
  import { openPaths } from './open-paths.ts';

  /** A JSON array. */
  const { paths: pathsJson }: { paths: string } = $props();

  const paths: string[] = $derived(JSON.parse(pathsJson));
  const job = new Job();
  let things = $state.raw<Dropped[]>([]);
  let roles = $state.raw<Role[]>([]);

  const toCheck = $derived(things.filter((thing, index) => isCheckable(thing) && roles[index] !== 'unused'));
  const title = $derived.by(() => {
    if (things.length === 1) return things[0].name;
    return paths.length === 1 ? baseName(paths[0]) : count(things.length || paths.length, 'item');
  });

  onMount(async () => {
    things = (await job.run('Looking at the files', (task) => api.files.sortDrop(paths, task))) ?? [];
    roles = guessRoles(things);
  });

  /** Where a side is lacking, the form asks for it. */
  function diagnose(): void {
    const { candidate, reference, ...rest } = requestFor(things, roles);
    if (candidate && reference) void runRequest({ ...rest, candidate, reference });
    else newDiagnosis({ ...rest, candidate, reference });
  }
</script>

<Page title="Open {title}" subtitle="See that each has the right role, then choose what you want to know.">
  <JobStatus {job} />
  {#if things.length > 0}
    <Panel title="Roles" flush>
      <table>
        <thead><tr><th>What was given</th><th>Role</th></tr></thead>
        <tbody>
          {#each things as thing, index (index)}
            <tr>
              <td title={thing.path}><DroppedThing {thing} /></td>
              <td class="role">
                <select
                  aria-label="Role of {thing.name}"
                  disabled={thing.kind === 'other'}
                  bind:value={() => roles[index], (role) => (roles = withRole(things, roles, index, role))}
                >
                  {#each POSSIBLE_ROLES[thing.kind] as role (role)}<option value={role}>
                      {ROLE_TITLES[role]}
                    </option>{/each}
                </select>
              </td>
            </tr>
          {/each}
        </tbody>
      </table>
    </Panel>
    <div class="columns">
      {#if things.some(isRunnable)}
        <Panel title="Why does it answer wrongly?">
          <p class="muted">Compares the candidate with the reference, and finds where they first differ.</p>
          <div class="row">
            <Button icon={Stethoscope} onclick={diagnose}>Diagnose</Button>
          </div>
        </Panel>
      {/if}
      {#if toCheck.length > 0}
        <Panel title="Are the files intact?">
          <p class="muted">
            Looks for missing, truncated or damaged shards in {list(toCheck.map(({ name }) => name))}. It needs no
            reference.
          </p>
          <div class="row">
            <Button
              icon={FileCheck}
              disabled={job.running}
              onclick={() => job.run('Adding to the library', (task) => checkDropped(toCheck, task))}
            >
              Check the files
            </Button>
          </div>
        </Panel>
      {/if}
    </div>
    <DropZone
      title="Add to these"
      hint="Drop a reference, a trace or its weights. Or press to browse."
      onpaths={(more) => openPaths([...paths, ...more])}
    />
  {/if}
</Page>

<style>
  td {
    padding-block: var(--space-2);
    vertical-align: middle;
  }

  .role,
  select {
    width: 220px;
  }
</style>
