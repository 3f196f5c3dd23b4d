<script lang="ts">
  import { latest } from '../../../../core/investigation/investigation.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { timelineItem } from '../../../../core/investigation/timeline.ts';
  import CopyButton from '../../../components/CopyButton.svelte';
  import Field from '../../../components/Field.svelte';
  import Notice from '../../../components/Notice.svelte';
  import Panel from '../../../components/Panel.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';
  import ChangeFields from '../forms/ChangeFields.svelte';
  import LastRun from '../forms/LastRun.svelte';
  import { changeDraft, variationFrom } from '../forms/change-draft.ts';
  import HypothesisText from './HypothesisText.svelte';

  const { overview }: { overview: Overview } = $props();
  const { hypotheses, loop, logTag } = $derived(overview.investigation);

  const likeliest = $derived((hypotheses.find(({ status }) => status === 'open') ?? hypotheses[0])?.number);
  let chosen = $derived(likeliest);
  const change = formDraft('probe', changeDraft);

  const hypothesis = $derived(hypotheses.find(({ number }) => number === chosen));
  const lastProbe = $derived(latest(overview.investigation, 'ran'));
  const warning = $derived(lastProbe && timelineItem(lastProbe).warning);
</script>

<Panel title="Probe" note="Each run tests one hypothesis, and changes one variable.">
  {#if hypothesis}
    <Field label="Hypothesis">
      <select bind:value={chosen}>
        {#each hypotheses as { number, statement } (number)}<option value={number}>
            {number}. {statement.slice(0, 90)}
          </option>{/each}
      </select>
    </Field>
    <HypothesisText {hypothesis} />
    <ActionForm
      label="Run the probe"
      primary
      action={() => ({ type: 'probe', hypothesis: chosen, variation: variationFrom(change.value) })}
    >
      <ChangeFields
        bind:change={change.value}
        {loop}
        none={hypothesis.probe ? "The hypothesis's own" : 'Only my edits to the files'}
      />
    </ActionForm>
    {#if lastProbe?.hypothesis === chosen && overview.lastResult}
      {#if warning}<Notice tone="warn">{warning}</Notice>{/if}
      <LastRun result={overview.lastResult} />
    {/if}
    {#if hypothesis.runIds.length > 0}
      <div class="row">
        <span>Did the prediction hold?</span>
        <ActionForm label="Confirm" action={() => ({ type: 'judge', hypothesis: chosen, status: 'confirmed' })} />
        <ActionForm label="Refute" action={() => ({ type: 'judge', hypothesis: chosen, status: 'refuted' })} />
      </div>
    {/if}
  {:else}
    <p class="muted">There is no hypothesis to test. Add some under Hypothesise.</p>
  {/if}
</Panel>

<Panel title="Log tag">
  {#snippet actions()}<CopyButton label="Copy the log tag" text={logTag} />{/snippet}
  <p>
    Start temporary log lines with <code>{logTag}</code>. They do not count as a change, a line such as
    <code>{logTag} total = 7</code> fills the run's ledger, and closing finds any that are left.
  </p>
</Panel>
