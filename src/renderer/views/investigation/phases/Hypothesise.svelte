<script lang="ts">
  import ArrowUp from '@lucide/svelte/icons/arrow-up';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import Field from '../../../components/Field.svelte';
  import IconButton from '../../../components/IconButton.svelte';
  import Panel from '../../../components/Panel.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';
  import ChangeFields from '../forms/ChangeFields.svelte';
  import { changeDraft, variationFrom } from '../forms/change-draft.ts';
  import { act, jobOf } from '../work.svelte.ts';
  import HypothesisText from './HypothesisText.svelte';

  const { overview }: { overview: Overview } = $props();
  const { id, hypotheses, loop } = $derived(overview.investigation);

  const draft = formDraft('hypothesis', () => ({ statement: '', prediction: '', change: changeDraft() }));
  const { statement, prediction, change } = $derived(draft.value);
</script>

<Panel title="Hypotheses" note="Best first.">
  {#each hypotheses as hypothesis, index (hypothesis.number)}
    <div class="row">
      <HypothesisText {hypothesis} />
      <IconButton
        icon={ArrowUp}
        label="Rank hypothesis {hypothesis.number} higher"
        disabled={index === 0 || jobOf(id).running}
        onclick={() => act(id, 'Ranking', () => ({ type: 'rank', hypothesis: hypothesis.number, rank: index }))}
      />
    </div>
  {:else}
    <p class="muted">None yet. Take some of the likely causes, write your own, or bisect.</p>
  {/each}
</Panel>

{#if overview.suggestions.length > 0}
  <Panel title="Likely causes" note="From past insights, well-known errors and the traceback.">
    {#each overview.suggestions as hypothesis, index (index)}
      <div class="row">
        <div class="grow">
          <p>{hypothesis.statement}</p>
          <p class="muted">Prediction: {hypothesis.prediction}</p>
        </div>
        <ActionForm label="Take" action={() => ({ type: 'hypothesis', hypothesis })} />
      </div>
    {/each}
  </Panel>
{/if}

<Panel title="Your own">
  <ActionForm
    label="Add the hypothesis"
    action={() => ({ type: 'hypothesis', hypothesis: { statement, prediction, probe: variationFrom(change) } })}
    ondone={() => draft.reset()}
  >
    <div class="columns">
      <Field label="Hypothesis"><input required bind:value={draft.value.statement} /></Field>
      <Field label="Prediction that could prove it wrong"><input required bind:value={draft.value.prediction} /></Field>
    </div>
    <ChangeFields bind:change={draft.value.change} {loop} none="No change that would turn the loop green" />
  </ActionForm>
</Panel>
