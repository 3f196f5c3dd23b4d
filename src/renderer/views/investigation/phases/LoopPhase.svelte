<script lang="ts">
  import { describeLoop, LOOP_KIND_LABELS } from '../../../../core/investigation/loops/describe-loop.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import Field from '../../../components/Field.svelte';
  import Panel from '../../../components/Panel.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import LastRun from '../forms/LastRun.svelte';
  import { draftOf, emptyDraft, loopFrom } from '../forms/loop-draft.ts';
  import LoopFields from '../forms/LoopFields.svelte';

  const { overview }: { overview: Overview } = $props();
  const { loop, lastRun, seenRed } = $derived(overview.investigation);

  // svelte-ignore state_referenced_locally
  const { originalLoop, folder } = overview.investigation;
  let draft = $state(originalLoop ? draftOf(originalLoop) : emptyDraft(folder));
  const without = $state({ tried: '', needed: '' });
</script>

{#if loop}
  <Panel title="Loop" note={LOOP_KIND_LABELS[loop.kind]}>
    <pre>{Object.entries(loop.env ?? {})
        .map(([name, value]) => `${name}=${value} `)
        .join('')}{describeLoop(loop)}</pre>
    {#if loop.symptom}<p class="muted small">The symptom's pattern: <code>{loop.symptom}</code></p>{/if}
    <div class="row">
      <ActionForm label="Run the loop" primary={!lastRun} action={() => ({ type: 'run' })} />
      {#if !seenRed && lastRun?.failures === 0}
        <ActionForm label="Repeat it, in case the bug is rare" primary action={() => ({ type: 'flake' })} />
      {:else if !seenRed && lastRun}<ActionForm
          label="This failure is the bug"
          primary
          action={() => ({ type: 'accept' })}
        />{/if}
    </div>
    {#if overview.lastResult}<LastRun rated result={overview.lastResult} />{/if}
  </Panel>
{/if}

<Panel title={loop ? 'Change the loop' : 'Build a loop'}>
  <ActionForm label="Set and run" primary={!loop} action={() => ({ type: 'set-loop', loop: loopFrom(draft) })}>
    <LoopFields bind:draft />
  </ActionForm>
</Panel>

{#if !seenRed}
  <Panel title="If no loop can be built">
    <ActionForm inline label="Record" action={() => ({ type: 'no-loop', ...without })}>
      <Field label="What was tried"><input required bind:value={without.tried} /></Field>
      <Field label="What is needed"><input required bind:value={without.needed} /></Field>
    </ActionForm>
  </Panel>
{/if}
