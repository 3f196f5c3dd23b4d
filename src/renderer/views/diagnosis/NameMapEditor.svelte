<!-- @component Says which boundary each tensor of the user's dump is, starting from our own guesses. -->
<script lang="ts">
  import { onMount } from 'svelte';
  import { FINER_STEPS, LAYER_BOUNDARIES, stepName, type Step } from '../../../core/trace/boundaries.ts';
  import {
    applyNameMap,
    parseNameMap,
    type NameMap,
    type Placement,
  } from '../../../core/trace/import/dump/name-map.ts';
  import type { ProposedTensor } from '../../../core/trace/import/dump/propose.ts';
  import Badge from '../../components/Badge.svelte';
  import Button from '../../components/Button.svelte';
  import CopyButton from '../../components/CopyButton.svelte';
  import Dialog from '../../components/Dialog.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import { api } from '../../host/api.ts';
  import { Job } from '../../shell/job.svelte.ts';
  import { requestOf } from './draft.ts';
  import { runDraft, session } from './session.svelte.ts';
  import { matchesSearch } from '../../components/text.ts';

  const PAGE = 50;
  const LAYER_STEPS = [...LAYER_BOUNDARIES, ...Object.keys(FINER_STEPS)] as Step[];
  const PAIRED_STEP = /\.[qk]_/;

  interface Row extends Placement {
    tensor: ProposedTensor;
  }

  const job = new Job();
  const listId = $props.id();
  let rows = $state<Row[]>([]);
  let filter = $state('');
  let shownCount = $state(PAGE);
  let error = $state<unknown>(null);

  const matching = $derived(rows.filter(({ tensor }) => matchesSearch(tensor.name, filter)));
  const nameMap: NameMap = $derived(Object.fromEntries(rows.map((row) => [row.tensor.name, targetOf(row)])));
  const steps = $derived.by(() => {
    const layers = Math.max(1, ...rows.map(({ step }) => Number(/^layers\.(\d{1,3})\./.exec(step)?.[1] ?? 0) + 1));
    const ofLayers = Array.from({ length: layers }, (_, layer) => LAYER_STEPS.map((step) => stepName(step, layer)));
    return ['tokens', 'embeddings', ...ofLayers.flat(), 'final_norm', 'logits'];
  });

  function targetOf({ step, pairing, firstRow }: Row): NameMap[string] {
    const details = {
      ...(pairing === 'adjacent' && PAIRED_STEP.test(step) && { pairing }),
      ...(firstRow && { firstRow }),
    };
    if (step.trim() === '') return null;
    return Object.keys(details).length > 0 ? { step: step.trim(), ...details } : step.trim();
  }

  async function propose(): Promise<void> {
    await job.run('Matching tensors to boundaries', async (task) => {
      const request = requestOf($state.snapshot(session.draft));
      const { tensors } = await api.diagnosis.proposeNameMap(request, task);
      const stated = applyNameMap(
        parseNameMap(request.nameMap ?? {}),
        tensors.map(({ name }) => name),
      );
      rows = tensors.map((tensor) => {
        const proposed = tensor.isSure ? tensor.placement : null;
        const placement = stated.has(tensor.name) ? stated.get(tensor.name) : proposed;
        return { tensor, step: '', pairing: 'half', ...placement };
      });
    });
  }

  function close(): void {
    session.isMappingNames = false;
  }

  function use(): void {
    try {
      session.draft.nameMap = parseNameMap(nameMap);
    } catch (problem) {
      error = problem;
      return;
    }
    close();
    if (session.draft.reference) void runDraft();
  }

  onMount(() => {
    void propose();
    return () => job.cancel();
  });
</script>

<Dialog title="Which boundary is each tensor?" width={1000} onclose={close}>
  <JobStatus {job} />
  {#if rows.length > 0}
    <div class="row">
      <p class="grow muted">Sure matches are filled in. A tensor without a boundary is left out.</p>
      <input type="search" aria-label="Filter the tensors" placeholder="Filter" bind:value={filter} />
      <CopyButton text={JSON.stringify(nameMap, null, 2)} label="Copy the map, for --name-map" />
    </div>
    <table>
      <thead><tr><th>Your tensor</th><th>Shape</th><th>Boundary</th><th>Why</th></tr></thead>
      <tbody>
        {#each matching.slice(0, shownCount) as row (row.tensor.name)}
          {const { name, dtype, shape, placement, isSure, reason } = $derived(row.tensor)}
          <tr>
            <td class="mono name">{name}</td>
            <td class="muted small shape">{dtype} [{shape.join(', ')}]</td>
            <td class="boundary">
              <input
                class="mono"
                list={listId}
                aria-label="Boundary of {name}"
                placeholder="left out"
                bind:value={row.step}
              />
              {#if PAIRED_STEP.test(row.step)}
                <select aria-label="RoPE order of {name}" bind:value={row.pairing}>
                  <option value="half">half-split</option>
                  <option value="adjacent">adjacent</option>
                </select>
              {/if}
            </td>
            <td class="small">
              {#if placement && !isSure}<Badge tone="warn">unsure</Badge>{/if}
              <span class="muted">{reason}</span>
              {#if placement && row.step !== placement.step}
                <Button variant="quiet" onclick={() => Object.assign(row, placement)}>Use {placement.step}</Button>
              {/if}
            </td>
          </tr>
        {/each}
      </tbody>
    </table>
    {#if matching.length > shownCount}
      <Button onclick={() => (shownCount += PAGE)}>Show more of the other {matching.length - shownCount}</Button>
    {/if}
    <datalist id={listId}>
      {#each steps as step (step)}<option value={step}></option>{/each}
    </datalist>
  {/if}
  {#snippet actions()}
    <div class="grow"><ErrorNotice {error} /></div>
    <Button onclick={close}>Cancel</Button>
    <Button variant="primary" disabled={rows.length === 0} onclick={use}>Use this map</Button>
  {/snippet}
</Dialog>

<style>
  .name {
    min-width: 140px;
    overflow-wrap: anywhere;
  }

  .shape,
  .boundary {
    white-space: nowrap;
  }

  .boundary input {
    width: 230px;
  }
</style>
