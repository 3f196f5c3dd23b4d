<script lang="ts">
  import { entriesOf, latest } from '../../../../core/investigation/investigation.ts';
  import { describeRate, PIN_EFFECTS, PIN_VARIABLES } from '../../../../core/investigation/loops/failure-rate.ts';
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { table } from '../../../../core/document/document.ts';
  import { timelineItem } from '../../../../core/investigation/timeline.ts';
  import Field from '../../../components/Field.svelte';
  import Notice from '../../../components/Notice.svelte';
  import Panel from '../../../components/Panel.svelte';
  import Blocks from '../../../components/Blocks.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';
  import ChangeFields from '../forms/ChangeFields.svelte';
  import { changeDraft, variationFrom } from '../forms/change-draft.ts';

  const { overview }: { overview: Overview } = $props();

  const flake = $derived(latest(overview.investigation, 'flake'));
  const pins = $derived(entriesOf(overview.investigation, 'pinned'));
  const rows = $derived(
    pins.map(({ variable, evidence, effect }) => [variable, describeRate(evidence), PIN_EFFECTS[effect]]),
  );

  const locating = $derived(pins.findLastIndex(({ effect }) => effect === 'stops' || effect === 'fixes'));

  const draft = formDraft('flakes', () => ({
    repetition: { runs: 40, parallel: 1, load: false },
    suite: '',
    variable: '',
    change: changeDraft(),
  }));
  const { repetition, suite, variable, change } = $derived(draft.value);
</script>

<Panel title="Failure rate" note="Side by side or under load, a rare failure becomes common.">
  <ActionForm
    inline
    label="Measure"
    primary={!flake}
    action={() => ({ type: 'flake', repetition, suite: suite.trim() || undefined })}
  >
    <Field label="Runs"><input type="number" min="2" required bind:value={draft.value.repetition.runs} /></Field>
    <Field label="Side by side">
      <input type="number" min="1" required bind:value={draft.value.repetition.parallel} />
    </Field>
    <Field label="Also in its suite">
      <input class="mono" placeholder="npm test" bind:value={draft.value.suite} />
    </Field>
    <label><input type="checkbox" bind:checked={draft.value.repetition.load} />CPU load</label>
  </ActionForm>
  {#if flake}<Notice>{timelineItem(flake).text}</Notice>{/if}
</Panel>

<Panel title="Pins" note="The pin that takes the rate to zero locates the cause.">
  <Blocks blocks={table(['Pinned', 'Rate', 'Effect'], rows, locating)} />
  <ActionForm
    label="Pin and measure"
    primary={Boolean(flake) && locating < 0}
    action={() => ({ type: 'pin', variable: variable || undefined, variation: variationFrom(change) })}
  >
    <div class="columns">
      <Field label="What to hold still">
        <select bind:value={draft.value.variable}>
          <option value="">Each in turn</option>
          {#each PIN_VARIABLES as name (name)}<option>{name}</option>{/each}
        </select>
      </Field>
      <ChangeFields
        bind:change={draft.value.change}
        loop={overview.investigation.loop}
        none="Its usual environment variables"
      />
    </div>
  </ActionForm>
</Panel>
