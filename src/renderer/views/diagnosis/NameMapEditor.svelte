<!-- @component Says which boundary each tensor of the user's dump is, starting from our own guesses. -->
<script lang="ts">
  import { onMount } from 'svelte';
  import { parseJson } from '../../../core/formats/read-json.ts';
  import { LAYER_STEPS, stepName } from '../../../core/trace/boundaries.ts';
  import { misplacement, type MapLimits } from '../../../core/importers/dump/check-map.ts';
  import { findRivals, mapOfEdits, PAIRED_STEP } from '../../../core/importers/dump/name-map-edits.ts';
  import { applyNameMap, parseNameMap, type NameMap, type Placement } from '../../../core/importers/dump/name-map.ts';
  import type { ProposedTensor } from '../../../core/importers/dump/propose.ts';
  import type { SizedProposal } from '../../../core/importers/dump/sized-proposal.ts';
  import { count, listSome } from '../../../core/wording.ts';
  import Badge from '../../components/Badge.svelte';
  import Button from '../../components/Button.svelte';
  import CopyButton from '../../components/CopyButton.svelte';
  import Dialog from '../../components/Dialog.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import Field from '../../components/Field.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import Notice from '../../components/Notice.svelte';
  import { api } from '../../host/api.ts';
  import { Draft } from '../../shell/draft.svelte.ts';
  import { Job } from '../../shell/job.svelte.ts';
  import { requestOf } from './draft.ts';
  import { runDraft, session } from './session.svelte.ts';
  import { matchesSearch, prettyJson } from '../../components/text.ts';

  const PAGE = 50;
  const TYPING_PAUSE_MS = 500;
  const EXAMPLE = '{"block{N}_out": "layers.{N}.layer_output"}';

  const job = new Job();
  const listId = $props.id();
  /** `text` is a whole map, as JSON. `edits` are the rows' own, by tensor, and lie over it. */
  const typed = new Draft(`name-map.${session.draft.candidate}`, {
    text: session.draft.nameMap ? prettyJson(session.draft.nameMap) : '',
    edits: {} as Record<string, Placement>,
  });
  let tensors = $state.raw<SizedProposal['tensors']>([]);
  let limits = $state.raw<MapLimits>({ tokenCount: 0 });
  let filter = $state('');
  let shownCount = $state(PAGE);
  let error = $state<unknown>(null);
  let pause: ReturnType<typeof setTimeout> | undefined;
  let showsText = $state(typed.value.text !== '');

  const matching = $derived(tensors.filter(({ name }) => matchesSearch(name, filter)));
  const names = $derived(tensors.map(({ name }) => name));
  /** Empty while the text is no map. */
  const written = $derived.by(() => {
    try {
      return readText();
    } catch {
      return {};
    }
  });
  const map = $derived({ ...written, ...mapOfEdits(typed.value.edits, names) });
  const stated = $derived(applyNameMap(map, names));
  const unplaced = $derived(tensors.filter(({ name, isSure }) => !isSure && !stated.has(name)));
  const rivals = $derived(findRivals(new Map(tensors.map((tensor) => [tensor.name, placementOf(tensor).step]))));
  /** Why each tensor that the user has placed wrongly cannot be there. */
  const misfits = $derived.by(() => {
    const placed = tensors.filter(({ name }) => stated.has(name));
    const problems = placed.map((tensor) => [tensor.name, misplacement(tensor, placementOf(tensor), limits)] as const);
    return new Map(problems.filter(([, problem]) => problem !== null));
  });
  /** With Faultline's own placements written out. */
  const wholeMap = $derived.by(() => {
    const inferred = tensors.filter(({ name, isSure, placement }) => isSure && placement && !stated.has(name));
    return {
      ...mapOfEdits(Object.fromEntries(inferred.map((tensor) => [tensor.name, placementOf(tensor)])), names),
      ...map,
    };
  });
  const steps = $derived.by(() => {
    const layerOf = (tensor: ProposedTensor): number =>
      Number(/^layers\.(\d{1,3})\./.exec(placementOf(tensor).step)?.[1] ?? 0);
    const layers = Math.max(0, ...tensors.map(layerOf)) + 1;
    const ofLayers = Array.from({ length: layers }, (_, layer) => LAYER_STEPS.map((step) => stepName(step, layer)));
    return ['tokens', 'embeddings', ...ofLayers.flat(), 'final_norm', 'logits'];
  });

  function readText(): NameMap {
    return typed.value.text.trim() ? parseNameMap(parseJson(typed.value.text, 'The name map')) : {};
  }

  /** An empty step is none. */
  function placementOf({ name, isSure, placement }: ProposedTensor): Placement {
    if (stated.has(name)) return stated.get(name) ?? { step: '' };
    return (isSure && placement) || { step: '' };
  }

  /** A row that was edited shows just what was typed, which may be a pattern. */
  function shownFor(tensor: ProposedTensor): Placement {
    return Object.hasOwn(typed.value.edits, tensor.name) ? typed.value.edits[tensor.name] : placementOf(tensor);
  }

  function edit(tensor: ProposedTensor, change: Partial<Placement>): void {
    typed.value.edits = { ...typed.value.edits, [tensor.name]: { ...shownFor(tensor), ...change } };
  }

  /** The text is the later word on the tensors that it names, and the others are placed anew around them. */
  function takeText(): void {
    try {
      const named = applyNameMap(readText(), names);
      typed.value.edits = Object.fromEntries(Object.entries(typed.value.edits).filter(([name]) => !named.has(name)));
      error = null;
      void propose();
    } catch (problem) {
      error = problem;
    }
  }

  function takeTextSoon(): void {
    clearTimeout(pause);
    pause = setTimeout(takeText, TYPING_PAUSE_MS);
  }

  async function propose(): Promise<void> {
    await job.run('Matching tensors to boundaries', async (task) => {
      const request = { ...requestOf($state.snapshot(session.draft)), nameMap: written };
      const proposal = await api.diagnosis.proposeNameMap(request, task);
      limits = proposal.limits;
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
      const nameMap = parseNameMap({ ...readText(), ...map });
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
    return () => {
      clearTimeout(pause);
      job.cancel();
    };
  });
</script>

<Dialog title="Which boundary is each tensor?" width={1000} onclose={close}>
  <details bind:open={showsText}>
    <summary>Paste or write a map</summary>
    <Field label="Name map, as JSON" hint="{'{N}'} stands for each layer's number, here and in a row's boundary.">
      <textarea
        class="mono"
        rows="3"
        spellcheck="false"
        placeholder={EXAMPLE}
        bind:value={typed.value.text}
        oninput={takeTextSoon}></textarea>
    </Field>
  </details>
  <JobStatus {job} />
  {#if tensors.length > 0}
    <div class="row">
      <p class="grow muted">
        {#if unplaced.length > 0}
          {count(unplaced.length, 'tensor')} not placed. Until each has a boundary or is left out, the run cannot match.
        {:else if misfits.size === 0 && rivals.size === 0}
          Every tensor is accounted for. Clear a boundary to leave its tensor out.
        {/if}
      </p>
      <input type="search" aria-label="Filter the tensors" placeholder="Filter" bind:value={filter} />
      <CopyButton text={prettyJson(wholeMap)} label="Copy the map" />
    </div>
    <table>
      <thead><tr><th>Your tensor</th><th>Shape</th><th>Boundary</th><th>Why</th></tr></thead>
      <tbody>
        {#each matching.slice(0, shownCount) as tensor (tensor.name)}
          {const { name, dtype, shape, placement, isInferred, reason } = $derived(tensor)}
          {const { step, pairing = 'half' } = $derived(shownFor(tensor))}
          {const isUnplaced = $derived(unplaced.includes(tensor))}
          {const isOverruled = $derived(placementOf(tensor).step !== placement?.step)}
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
              {#if rivals.has(name)}
                <Badge tone="bad">also {listSome(rivals.get(name) ?? [])}</Badge>
              {:else if misfits.has(name)}
                <Badge tone="bad">does not fit</Badge>
              {:else if isUnplaced}
                <Badge tone="warn">not placed</Badge>
              {:else if isInferred && step === placement?.step}
                <Badge>inferred</Badge>
              {/if}
              {#if placement && isOverruled}<span class="muted">Faultline suggests {placement.step}.</span>{/if}
              <span class="muted">{misfits.get(name) ?? reason}</span>
              {#if placement && isOverruled}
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
    <div class="grow stack">
      <ErrorNotice {error} />
      {#if rivals.size > 0}
        <Notice tone="bad" role="alert">
          A boundary takes one tensor. Change or clear one of {listSome([...rivals.keys()])}.
        </Notice>
      {:else if misfits.size > 0}
        <Notice tone="bad" role="alert">
          A tensor must fit its boundary. Change or clear {listSome([...misfits.keys()])}.
        </Notice>
      {/if}
    </div>
    <Button onclick={close}>Cancel</Button>
    <Button variant="primary" disabled={tensors.length === 0 || rivals.size > 0} onclick={use}>Use this map</Button>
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
