<script lang="ts">
  import { needsRethink } from '../../../../core/investigation/gates.ts';
  import {
    confirmedHypotheses,
    confirmedPatch,
    entriesOf,
    greenFix,
  } from '../../../../core/investigation/investigation.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { code } from '../../../../core/document/document.ts';
  import { describeEvidence } from '../../../../core/investigation/timeline.ts';
  import { excerpt } from '../../../../core/plain-text.ts';
  import Badge from '../../../components/Badge.svelte';
  import Field from '../../../components/Field.svelte';
  import Panel from '../../../components/Panel.svelte';
  import { toneOf } from '../../../components/tone.ts';
  import Blocks from '../../../components/Blocks.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';
  import ChangeFields from '../forms/ChangeFields.svelte';
  import LastRun from '../forms/LastRun.svelte';
  import { changeDraft, variationFrom } from '../forms/change-draft.ts';
  import Cause from './Cause.svelte';

  const { overview }: { overview: Overview } = $props();
  const investigation = $derived(overview.investigation);
  const attempts = $derived(entriesOf(investigation, 'fix'));
  const isFixed = $derived(Boolean(greenFix(investigation)));
  const last = $derived(attempts.at(-1));

  const draft = formDraft('fix', () => {
    const patched = confirmedHypotheses(investigation).filter(({ probe }) => probe?.patch).length;
    const description = patched > 1 ? `Apply the fix patches of ${patched} causes` : 'Apply the fix patch';
    return {
      description: patched > 0 ? description : '',
      change: changeDraft(confirmedPatch(investigation)),
      answer: '',
    };
  });
  const { description, change, answer } = $derived(draft.value);
</script>

{#snippet cause()}
  {#key JSON.stringify(investigation.cause)}<Cause cause={investigation.cause} />{/key}
{/snippet}

<!-- Once a fix works, its cause is what is left to write. -->
{#if isFixed}{@render cause()}{/if}

{#if needsRethink(investigation)}
  <Panel title="Three fixes have failed" note="Another guess is unlikely to work.">
    <ActionForm inline primary label="Record" action={() => ({ type: 'rethink', answer })}>
      <Field label="Is the design itself wrong?"><input required bind:value={draft.value.answer} /></Field>
    </ActionForm>
  </Panel>
{/if}

<Panel title="Fix" note="Make one change, then test it.">
  {#if !needsRethink(investigation)}
    <ActionForm
      label="Test the fix"
      primary={!isFixed}
      action={() => ({ type: 'fix', description, variation: variationFrom(change) })}
    >
      <Field label="What the fix does"><input required bind:value={draft.value.description} /></Field>
      <ChangeFields bind:change={draft.value.change} loop={investigation.loop} none="My edits to the files" />
    </ActionForm>
  {/if}
  {#each attempts as { id, description: what, evidence, shortfall } (id)}
    <p>
      <Badge tone={evidence.verdict === 'green' && shortfall ? 'warn' : toneOf(evidence.verdict)}>
        {describeEvidence(evidence)}
      </Badge>
      {what}: <span class="muted">{shortfall ?? 'The loop turned green from this change alone.'}</span>
    </p>
  {/each}
  {#if last?.evidence.failures && overview.lastResult}<LastRun result={overview.lastResult} />{/if}
  <Blocks blocks={code(excerpt(last?.diff ?? '', 60), 'diff')} />
</Panel>

{#if !isFixed}{@render cause()}{/if}
