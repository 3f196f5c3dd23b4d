<script lang="ts">
  import type { Action } from '../../../../core/investigation/actions.ts';
  import type { RunEvidence } from '../../../../core/investigation/entries.ts';
  import { closingShortfalls, standingClosing } from '../../../../core/investigation/gates.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { describeEvidence } from '../../../../core/investigation/timeline.ts';
  import Badge from '../../../components/Badge.svelte';
  import CopyButton from '../../../components/CopyButton.svelte';
  import Field from '../../../components/Field.svelte';
  import Notice from '../../../components/Notice.svelte';
  import Panel from '../../../components/Panel.svelte';
  import { toneOf } from '../../../components/tone.ts';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';
  import { typed } from '../forms/loop-draft.ts';
  import InsightList from '../InsightList.svelte';
  import { parseTags } from '../../../components/text.ts';

  const { overview }: { overview: Overview } = $props();

  const closing = $derived(standingClosing(overview.investigation));
  const toneOfNoTags = $derived(closing?.searchedAll ? 'good' : 'warn');
  const duplicate = $derived(overview.nearDuplicate);

  const draft = formDraft('close', () => {
    const { suite, insight } = overview;
    return { ...insight, suite: typed(suite), tags: insight.tags.join(', ') };
  });

  function close(): Action {
    const { cause, whyHard, fix } = draft.value;
    return {
      type: 'close',
      suite: draft.value.suite.trim() || null,
      insight: { cause, whyHard, fix, tags: parseTags(draft.value.tags) },
    };
  }
</script>

{#snippet check(name: string, evidence: RunEvidence | null | undefined)}
  <Badge tone={evidence ? toneOf(evidence.verdict) : 'neutral'}>
    {name}: {evidence ? describeEvidence(evidence) : 'skipped'}
  </Badge>
{/snippet}

{#if closing}
  <Panel title="Closing checks">
    {#snippet actions()}<CopyButton label="Copy the commit message" text={closing.commitMessage} />{/snippet}
    <div class="row">
      {@render check('Original loop', closing.original)}
      {@render check('Wider suite', closing.suite?.evidence)}
      <Badge tone={closing.tagsLeft.length > 0 ? 'bad' : toneOfNoTags}>
        Log tags left: {closing.tagsLeft.length}{closing.searchedAll ? '' : ', in the files that could be searched'}
      </Badge>
    </div>
    {#each closingShortfalls(closing) as shortfall (shortfall)}<Notice tone="warn">{shortfall}</Notice>{/each}
    <h3>Commit message</h3>
    <pre>{closing.commitMessage}</pre>
  </Panel>
{/if}

{#if duplicate}
  <Panel title="An earlier insight is much the same">
    <InsightList insights={[duplicate]} none="" />
    <ActionForm label="Merge the two" action={() => ({ type: 'merge-insight', into: duplicate.id })} />
  </Panel>
{/if}

<Panel title="Close" note="The insight is saved once the checks hold.">
  <ActionForm label="Run the checks and close" primary={!closing} action={close}>
    <div class="columns">
      <Field label="Wider suite">
        <input class="mono" placeholder="None: it is shown as skipped" bind:value={draft.value.suite} />
      </Field>
      <Field label="Tags"><input bind:value={draft.value.tags} /></Field>
    </div>
    <Field label="Cause"><textarea rows="2" bind:value={draft.value.cause}></textarea></Field>
    <div class="columns">
      <Field label="Why it was hard to see"><input bind:value={draft.value.whyHard} /></Field>
      <Field label="Fix"><input bind:value={draft.value.fix} /></Field>
    </div>
  </ActionForm>
</Panel>
