<script lang="ts">
  import type { Overview } from '../../../../core/investigation/overview.ts';
  import { ledgerBlocks, ledgerComparisonBlocks } from '../../../../core/investigation/report/blocks.ts';
  import { compareLedgers, LEDGER_COLUMNS, type LedgerRow } from '../../../../core/ledger/ledger.ts';
  import Field from '../../../components/Field.svelte';
  import Panel from '../../../components/Panel.svelte';
  import Blocks from '../../../components/Blocks.svelte';
  import ActionForm from '../forms/ActionForm.svelte';
  import { formDraft } from '../forms/form-draft.ts';

  const { overview }: { overview: Overview } = $props();

  const EMPTY_ROW: LedgerRow = { name: '', origin: '', transformation: '', value: '', consumer: '' };

  const { ledgers } = $derived(overview);
  let names = $state(['', '']);
  const left = $derived(ledgers.find(({ name }) => name === names[0]) ?? ledgers.at(0));
  const right = $derived(ledgers.find(({ name }) => name === names[1]));

  const draft = formDraft('ledger', () => ({ ledger: 'failing', row: EMPTY_ROW }));

  function showAdded(): void {
    draft.value.row = { ...EMPTY_ROW };
    names[0] = draft.value.ledger;
  }
</script>

<Panel title="Ledgers" note="Model runs and tagged log lines fill their own.">
  {#if left}
    <div class="columns">
      <Field label="Ledger">
        <select bind:value={() => left.name, (name) => (names[0] = name)}>
          {#each ledgers as { name }, index (index)}<option>{name}</option>{/each}
        </select>
      </Field>
      <Field label="Side by side with">
        <select bind:value={names[1]}>
          <option value="">None</option>
          {#each ledgers as { name }, index (index)}<option>{name}</option>{/each}
        </select>
      </Field>
    </div>
    <Blocks blocks={right ? ledgerComparisonBlocks(compareLedgers(left, right)) : ledgerBlocks(left)} />
  {:else}
    <p class="muted">
      None yet. Print <code>{overview.investigation.logTag} name = value</code> in the loop and run it, or add a value below.
    </p>
  {/if}
</Panel>

<Panel title="Add a value">
  <ActionForm label="Add the value" action={() => ({ type: 'ledger', ...draft.value })} ondone={showAdded}>
    <div class="columns" style:--column="160px">
      <Field label="To the ledger"><input required bind:value={draft.value.ledger} /></Field>
      {#each Object.keys(LEDGER_COLUMNS) as (keyof LedgerRow)[] as key (key)}
        <Field label={LEDGER_COLUMNS[key]}>
          <input required={key === 'name' || key === 'value'} bind:value={draft.value.row[key]} />
        </Field>
      {/each}
    </div>
  </ActionForm>
</Panel>
