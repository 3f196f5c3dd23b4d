<!-- @component The request and the runtime patch, under a few fields that edit the request's commonest keys. -->
<script lang="ts">
  import { runtimePatchJsonSchema } from '../../../core/config/patch-schema.ts';
  import { INTENTS, type ProfileSummary } from '../../../core/config/profile.ts';
  import { harnessConfigJsonSchema } from '../../../core/config/request.ts';
  import type { ErrorInfo } from '../../../core/errors.ts';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import Field from '../../components/Field.svelte';
  import ModelField from '../../components/ModelField.svelte';
  import CodeEditor from '../../editor/CodeEditor.svelte';
  import { draft } from './draft.svelte.ts';

  const { profiles, error, onsubmit }: { profiles: ProfileSummary[]; error: ErrorInfo | null; onsubmit: () => void } =
    $props();

  const SURFACES = { browser: 'This window', node: 'Node (Dawn)', auto: 'Auto' };
  const WORKLOADS = ['inference', 'kernels', 'parity'];
  const [requestSchema, patchSchema] = [harnessConfigJsonSchema(), runtimePatchJsonSchema()];
</script>

<div class="editors">
  <div class="fields">
    <Field label="Command">
      <select bind:value={draft.command.value}>
        {#each INTENTS as intent (intent)}<option>{intent}</option>{/each}
      </select>
    </Field>
    <Field label="Workload">
      <select
        bind:value={
          () => draft.field('request', 'workload') ?? 'inference',
          (name) => draft.setField(['request', 'workload'], name)
        }
      >
        {#each WORKLOADS as workload (workload)}<option>{workload}</option>{/each}
      </select>
    </Field>
    <Field label="Run in">
      <select
        bind:value={() => draft.field('run', 'surface') ?? 'auto', (name) => draft.setField(['run', 'surface'], name)}
      >
        {#each Object.entries(SURFACES) as [value, title] (value)}<option {value}>{title}</option>{/each}
      </select>
    </Field>
    <div class="wide">
      <ModelField label="Model" bind:value={draft.model} />
      <Field label="Profile">
        <select bind:value={draft.profile}>
          {#each profiles as { id, intents, description } (id)}
            <option title={description} disabled={!intents.includes(draft.command.value)}>{id}</option>
          {/each}
          {#if !profiles.some(({ id }) => id === draft.profile)}<option>{draft.profile}</option>{/if}
        </select>
      </Field>
    </div>
  </div>

  <h2>Request</h2>
  <CodeEditor label="Request" schema={requestSchema} bind:value={draft.config.value} {onsubmit} />
  <h2>Runtime patch</h2>
  <CodeEditor label="Runtime patch" schema={patchSchema} bind:value={draft.patch.value} {onsubmit} />
  {#if error}<div class="problem"><ErrorNotice {error} /></div>{/if}
</div>

<style>
  .editors {
    display: grid;
    grid-template: auto auto minmax(60px, 1fr) auto minmax(60px, 1fr) auto / minmax(0, 1fr);
    height: 100%;
    overflow: auto;
  }

  .fields,
  .wide {
    display: grid;
    grid-template-columns: repeat(3, minmax(0, 1fr));
    gap: var(--space-2);
  }

  .fields,
  .problem {
    padding: var(--space-3);
  }

  .wide {
    grid-column: 1 / -1;
    grid-template-columns: repeat(2, minmax(0, 1fr));
  }

  h2 {
    padding: var(--space-1) var(--space-3);
    border-block: 1px solid var(--border);
    background: var(--surface-sunken);
  }
</style>
