<!-- @component Says which boundary each tensor of the user's dump is, starting from our own guesses. -->
<script lang="ts">
  import { onMount } from 'svelte';
  import { LAYER_STEPS, stepName } from '../../../core/trace/boundaries.ts';
  import { parseNameMap, type NameMap, type Placement } from '../../../core/importers/dump/name-map.ts';
  import type { ProposedTensor } from '../../../core/importers/dump/propose.ts';
  import { count } from '../../../core/wording.ts';
  import Badge from '../../components/Badge.svelte';
  import Button from '../../components/Button.svelte';
  import CopyButton from '../../components/CopyButton.svelte';
  import Dialog from '../../components/Dialog.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import { api } from '../../host/api.ts';
  import { Draft } from '../../shell/draft.svelte.ts';
  import { Job } from '../../shell/job.svelte.ts';
  import { requestOf } from './draft.ts';
  import { runDraft, session } from './session.svelte.ts';
  import { matchesSearch } from '../../components/text.ts';

  const PAGE = 50;
  const PAIRED_STEP = /\.[qk]_/;

  const job = new Job();
  const listId = $props.id();
  /** What the user has typed, by tensor. An empty step is their word that the tensor is to be left out. */
  const typed = new Draft<{ edits: Record<string, Placement> }>(`name-map.${session.draft.candidate}`, { edits: {} });
  let tensors = $state.raw<ProposedTensor[]>([]);
  let filter = $state('');
  let shownCount = $state(PAGE);
  let error = $state<unknown>(null);

  const matching = $derived(tensors.filter(({ name }) => matchesSearch(name, filter)));
  const edited = $derived(tensors.filter(({ name }) => Object.hasOwn(typed.value.edits, name)));
  const placed = $derived(tensors.filter(({ isSure, placement }) => isSure && placement));
  const unplaced = $derived(tensors.filter((tensor) => !tensor.isSure && !edited.includes(tensor)));
  const steps = $derived.by(() => {
    const layerOf = (tensor: ProposedTensor): number =>
      Number(/^layers\.(\d{1,3})\./.exec(shownFor(tensor).step)?.[1] ?? 0);
    const layers = Math.max(0, ...tensors.map(layerOf)) + 1;
    const ofLayers = Array.from({ length: layers }, (_, layer) => LAYER_STEPS.map((step) => stepName(step, layer)));
    return ['tokens', 'embeddings', ...ofLayers.flat(), 'final_norm', 'logits'];
  });

  function shownFor(tensor: ProposedTensor): Placement {
    if (edited.includes(tensor)) return typed.value.edits[tensor.name];
    return (tensor.isSure && tensor.placement) || { step: '' };
  }

  function edit(tensor: ProposedTensor, change: Partial<Placement>): void {
    typed.value.edits = { ...typed.value.edits, [tensor.name]: { ...shownFor(tensor), ...change } };
  }

  function targetOf({ step, pairing, firstRow }: Placement): NameMap[string] {
    const details = {
      ...(pairing === 'adjacent' && PAIRED_STEP.test(step) && { pairing }),
      ...(firstRow !== undefined && { firstRow }),
    };
    if (step.trim() === '') return null;
    return Object.keys(details).length > 0 ? { step: step.trim(), ...details } : step.trim();
  }

  /** The map in use, and over it a word on each of these tensors. */
  function mapWith(some: ProposedTensor[]): NameMap {
    const entries = some.map((tensor) => [tensor.name, targetOf(shownFor(tensor))]);
    return { ...($state.snapshot(session.draft.nameMap) as NameMap | undefined), ...Object.fromEntries(entries) };
  }

  async function propose(): Promise<void> {
    await job.run('Matching tensors to boundaries', async (task) => {
      const proposal = await api.diagnosis.proposeNameMap(requestOf($state.snapshot(session.draft)), task);
      // Those that need the user come first.
      tensors = proposal.tensors.toSorted((a, b) => Number(a.isSure) - Number(b.isSure));
    });
  }

  function close(): void {
    session.isMappingNames = false;
  }

  function use(): void {
    try {
      // The diagnosis places the other tensors as they are shown here, and says which it was less sure of.
      const nameMap = parseNameMap(mapWith(edited));
      session.draft.nameMap = Object.keys(nameMap).length > 0 ? nameMap : undefined;
    } catch (problem) {
      error = problem;
      return;
    }
    typed.reset();
    typed.markSaved();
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
  {#if tensors.length > 0}
    <div class="row">
      <p class="grow muted">
        {#if unplaced.length > 0}
          {count(unplaced.length, 'tensor')} not placed. Until each has a boundary or is left out, the run cannot match.
        {:else}
          Every tensor is accounted for. Clear a boundary to leave its tensor out.
        {/if}
      </p>
      <input type="search" aria-label="Filter the tensors" placeholder="Filter" bind:value={filter} />
      <CopyButton
        text={JSON.stringify(mapWith([...placed, ...edited]), null, 2)}
        label="Copy the map, for --name-map"
      />
    </div>
    <table>
      <thead><tr><th>Your tensor</th><th>Shape</th><th>Boundary</th><th>Why</th></tr></thead>
      <tbody>
        {#each matching.slice(0, shownCount) as tensor (tensor.name)}
          {const { name, dtype, shape, placement, isInferred, reason } = $derived(tensor)}
          {const { step, pairing = 'half' } = $derived(shownFor(tensor))}
          {const isUnplaced = $derived(unplaced.includes(tensor))}
          <tr>
            <td class="mono name">{name}</td>
            <td class="muted small shape">{dtype} [{shape.join(', ')}]</td>
            <td class="boundary">
              <input
                class="mono"
                list={listId}
                aria-label="Boundary of {name}"
                placeholder={isUnplaced ? 'not placed' : 'left out'}
                bind:value={() => step, (step) => edit(tensor, { step })}
              />
              {#if PAIRED_STEP.test(step)}
                <select
                  aria-label="RoPE order of {name}"
                  bind:value={() => pairing, (pairing) => edit(tensor, { pairing })}
                >
                  <option value="half">half-split</option>
                  <option value="adjacent">adjacent</option>
                </select>
              {/if}
            </td>
            <td class="small">
              {#if isUnplaced}
                <Badge tone="warn">not placed</Badge>
              {:else if isInferred && step === placement?.step}
                <Badge>inferred</Badge>
              {/if}
              <span class="muted">{reason}</span>
              {#if placement && step !== placement.step}
                <Button variant="quiet" onclick={() => edit(tensor, placement)}>Use {placement.step}</Button>
              {/if}
              {#if isUnplaced}
                <Button variant="quiet" onclick={() => edit(tensor, { step: '' })}>Leave out {name}</Button>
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
    <Button variant="primary" disabled={tensors.length === 0} onclick={use}>Use this map</Button>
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
