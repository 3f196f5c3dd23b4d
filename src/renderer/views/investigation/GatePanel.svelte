<script lang="ts">
  import type { Gate } from '../../../core/investigation/gates.ts';
  import type { Overview } from '../../../core/investigation/overview.ts';
  import Badge from '../../components/Badge.svelte';
  import Field from '../../components/Field.svelte';
  import Panel from '../../components/Panel.svelte';
  import ActionForm from './forms/ActionForm.svelte';
  import { formDraft } from './forms/form-draft.ts';

  const { gate, overview, onpassed }: { gate: Gate; overview: Overview; onpassed: () => void } = $props();

  // svelte-ignore state_referenced_locally
  const draft = formDraft(`gate.${gate.phase}`, () => {
    const hasNothingToCut = gate.phase === 'minimise' && overview.cutTargets.length === 0;
    return { reason: hasNothingToCut ? 'The loop takes no input that could be cut.' : '' };
  });
</script>

<Panel title="Gate" note="What it takes: {gate.condition}">
  {#if gate.status === 'met'}
    <div><Badge tone="good">met</Badge></div>
  {:else if gate.status === 'passed-over'}
    <p><Badge tone="warn">passed over</Badge> {gate.reason}</p>
  {:else}
    <div><Badge>not met yet</Badge></div>
    <ActionForm
      inline
      label="Pass over"
      action={() => ({ type: 'pass', phase: gate.phase, ...draft.value })}
      ondone={onpassed}
    >
      <Field label="To go on without it, say why">
        <input required placeholder="The report shows this reason" bind:value={draft.value.reason} />
      </Field>
    </ActionForm>
  {/if}
</Panel>
