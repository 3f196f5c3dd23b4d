<script lang="ts">
  import { guardShortfall } from '../../../../core/investigation/gates.ts';
  import { current, greenFix } from '../../../../core/investigation/investigation.ts';
  import { wordsOf } from '../../../../core/investigation/loops/command-line.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { describeEvidence } from '../../../../core/investigation/timeline.ts';
  import Badge from '../../../components/Badge.svelte';
  import Field from '../../../components/Field.svelte';
  import Notice from '../../../components/Notice.svelte';
  import Panel from '../../../components/Panel.svelte';
  import { toneOf } from '../../../components/tone.ts';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';

  const { overview }: { overview: Overview } = $props();

  const guard = $derived(current(overview.investigation, 'guard', 'fix'));
  const changed = $derived(greenFix(overview.investigation)?.files ?? []);
  const draft = formDraft('guard', () => ({ test: '', fixFiles: [] as string[], carry: '', reason: '' }));
</script>

<Panel title="Guard" note="The test runs without the fix and with it. Your checkout is not changed.">
  <ActionForm
    label="Run the guard"
    primary={!guard}
    action={() => ({
      type: 'guard',
      test: draft.value.test.trim() || undefined,
      fixFiles: draft.value.fixFiles,
      carry: wordsOf(draft.value.carry),
    })}
  >
    <Field label="Regression test">
      <input class="mono" placeholder="The loop itself" spellcheck="false" bind:value={draft.value.test} />
    </Field>
    {#if changed.length > 0}
      <details>
        <summary>Which files are the fix, and what the test needs</summary>
        <div class="stack">
          <div class="row" role="group" aria-label="Files of the fix">
            {#each changed as file (file)}<label>
                <input type="checkbox" value={file} bind:group={draft.value.fixFiles} />{file}
              </label>{/each}
            <span class="muted small">With none ticked: all but the tests.</span>
          </div>
          <Field label="Ignored files to carry along">
            <input class="mono" placeholder=".env build" bind:value={draft.value.carry} />
          </Field>
        </div>
      </details>
    {/if}
  </ActionForm>
  {#if guard}
    <div class="row">
      <Badge tone={guard.otherFailure ? 'warn' : toneOf(guard.withoutFix.verdict)}>
        Without the fix: {describeEvidence(guard.withoutFix)}
      </Badge>
      <Badge tone={toneOf(guard.withFix.verdict)}>With the fix: {describeEvidence(guard.withFix)}</Badge>
    </div>
    <p class="muted">{guard.method}</p>
    {#if guardShortfall(guard)}<Notice tone="warn">{guardShortfall(guard)}</Notice>{/if}
  {/if}
</Panel>

{#if !guard || guardShortfall(guard)}
  <Panel title="If there is no good place for such a test" note="That is itself a finding.">
    <ActionForm inline label="Record the finding" action={() => ({ type: 'no-guard', reason: draft.value.reason })}>
      <Field label="Why not"><input required bind:value={draft.value.reason} /></Field>
    </ActionForm>
  </Panel>
{/if}
