<script lang="ts">
  import { LOOP_KIND_LABELS } from '../../../../core/investigation/loops/describe-loop.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { loopBlocks } from '../../../../core/investigation/report/commands.ts';
  import Blocks from '../../../components/Blocks.svelte';
  import Field from '../../../components/Field.svelte';
  import Panel from '../../../components/Panel.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';
  import LastRun from '../forms/LastRun.svelte';
  import { draftOf, emptyDraft, loopFrom } from '../forms/loop-draft.ts';
  import LoopFields from '../forms/LoopFields.svelte';

  const { overview }: { overview: Overview } = $props();
  const { loop, lastRun, seenRed } = $derived(overview.investigation);

  const draft = formDraft('loop', () => {
    const { originalLoop, folder } = overview.investigation;
    return originalLoop ? draftOf(originalLoop) : emptyDraft(folder);
  });
  const without = formDraft('no-loop', () => ({ tried: '', needed: '' }));
</script>

{#if loop}
  <Panel title="Loop" note={LOOP_KIND_LABELS[loop.kind]}>
    <Blocks blocks={loopBlocks(loop)} />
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
  <ActionForm
    label="Set and run"
    primary={!loop}
    action={() => ({ type: 'set-loop', loop: loopFrom(draft.value) })}
    ondone={() => draft.markSaved()}
  >
    <LoopFields bind:draft={draft.value} />
  </ActionForm>
</Panel>

{#if !seenRed}
  <Panel title="If no loop can be built">
    <ActionForm inline label="Record" action={() => ({ type: 'no-loop', ...without.value })}>
      <Field label="What was tried"><input required bind:value={without.value.tried} /></Field>
      <Field label="What is needed"><input required bind:value={without.value.needed} /></Field>
    </ActionForm>
  </Panel>
{/if}
