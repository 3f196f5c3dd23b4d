<script lang="ts">
  import ArrowUp from '@lucide/svelte/icons/arrow-up';
  import File from '@lucide/svelte/icons/file';
  import Folder from '@lucide/svelte/icons/folder';
  import House from '@lucide/svelte/icons/house';
  import { onMount, tick } from 'svelte';
  import type { FolderListing, PathDialog } from '../../core/api/files.ts';
  import Button from '../components/Button.svelte';
  import Dialog from '../components/Dialog.svelte';
  import ErrorNotice from '../components/ErrorNotice.svelte';
  import Field from '../components/Field.svelte';
  import { formatBytes } from '../../core/wording.ts';
  import IconButton from '../components/IconButton.svelte';
  import { api, system } from '../host/api.ts';
  import { Remembered } from './remembered.svelte.ts';
  import { baseName, isAbsolute, joinPath } from '../host/paths.ts';

  const { request }: { request: PathDialog & { finish(path: string | null): void } } = $props();

  const lastFolder = new Remembered('pathBrowser.folder', system.workingFolder);

  let listing = $state.raw<FolderListing | null>(null);
  let error = $state<unknown>(null);
  let typed = $state('');
  /** The file in the listed folder that is chosen, or the name to save under. */
  let name = $state('');

  const chosen = $derived(name && listing ? joinPath(listing.path, name) : listing?.path);
  const needsName = $derived(request.kind === 'file' || request.kind === 'save');
  /** A path has been typed or pasted, and not yet opened with Enter. */
  const isTypedAhead = $derived(listing !== null && typed.trim() !== listing.path);
  const canChoose = $derived.by(() => {
    if (isTypedAhead && request.kind !== 'save') return typed.trim() !== '';
    return Boolean(chosen) && (name !== '' || !needsName);
  });
  const verb = $derived.by(() => {
    if (request.kind === 'save') return 'Save';
    if (isTypedAhead) return 'Choose';
    return name || needsName ? 'Choose file' : 'Choose this folder';
  });
  let entryList: HTMLElement;

  async function open(path: string): Promise<void> {
    try {
      listing = await api.files.list(path);
      typed = lastFolder.value = listing.path;
      error = null;
      const named = listing.entries.find((entry) => entry.path === path && entry.size !== null);
      if (request.kind === 'any' || request.kind === 'file') name = named?.name ?? '';
    } catch (failure) {
      error = failure;
    }
  }

  /** The pressed entry goes with its folder's listing, so the keyboard's focus moves on to the new one. */
  async function enter(folder: string): Promise<void> {
    await open(folder);
    await tick();
    entryList.focus();
  }

  function openTyped(event: SubmitEvent): void {
    event.preventDefault();
    void open(typed.trim());
  }

  function choose(): void {
    if (!isTypedAhead) request.finish(chosen ?? null);
    else request.finish(request.kind === 'save' ? joinPath(typed.trim(), name) : typed.trim());
  }

  onMount(() => {
    const start = request.defaultPath ?? '';
    if (request.kind === 'save') name = baseName(start);
    void open(isAbsolute(start) ? start : lastFolder.value);
  });
</script>

<Dialog title={request.title} width={640} onclose={() => request.finish(null)}>
  <form class="row" onsubmit={openTyped}>
    <input class="grow mono" aria-label="Folder" spellcheck="false" bind:value={typed} />
    <IconButton icon={ArrowUp} label="Parent folder" onclick={() => open(listing?.parent ?? typed)} />
    <IconButton icon={House} label="Home folder" onclick={() => open(system.homeFolder)} />
  </form>
  {#if error}<ErrorNotice {error} />{/if}
  <div class="entries" role="group" aria-label="In this folder" tabindex="-1" bind:this={entryList}>
    {#each listing?.entries ?? [] as entry (entry.path)}
      {#if entry.size === null}
        <button onclick={() => enter(entry.path)}>
          <Folder size={15} /><span class="truncate">{entry.name}</span>
        </button>
      {:else}
        <button
          disabled={request.kind === 'folder'}
          aria-pressed={entry.name === name}
          onclick={() => (name = request.kind === 'any' && name === entry.name ? '' : entry.name)}
          ondblclick={() => request.finish(entry.path)}
        >
          <File size={15} /><span class="grow truncate">{entry.name}</span>
          <span class="muted small">{formatBytes(entry.size)}</span>
        </button>
      {/if}
    {:else}
      {#if listing}<p class="muted">This folder is empty.</p>{/if}
    {/each}
    {#if listing?.omitted}<p class="muted">{listing.omitted} more are not shown. Type a path to reach them.</p>{/if}
  </div>
  {#if request.kind === 'save'}<Field label="Name"><input bind:value={name} /></Field>{/if}
  {#snippet actions()}
    <Button onclick={() => request.finish(null)}>Cancel</Button>
    <Button variant="primary" disabled={!canChoose} onclick={choose}>{verb}</Button>
  {/snippet}
</Dialog>

<style>
  .entries {
    height: 320px;
    padding: var(--space-1);
    overflow-y: auto;
    border: 1px solid var(--border);
    border-radius: var(--radius);
  }

  .entries > * {
    display: flex;
    align-items: center;
    gap: var(--space-2);
    width: 100%;
    height: var(--control-height);
    padding: 0 var(--space-2);
    border-radius: var(--radius);
    outline-offset: -2px;
  }

  button:hover:enabled {
    background: var(--surface-hover);
  }

  button[aria-pressed='true']:enabled {
    background: var(--accent-tint);
    color: var(--accent);
  }
</style>
