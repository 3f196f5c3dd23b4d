<!-- @component A path that can be typed, browsed for or dropped. -->
<script lang="ts">
  import FolderOpen from '@lucide/svelte/icons/folder-open';
  import type { PathDialog } from '../../core/api/files.ts';
  import { droppedPaths } from '../host/drop.ts';
  import { Job } from '../shell/job.svelte.ts';
  import { pickPath } from '../shell/pick-path.svelte.ts';
  import ErrorNotice from './ErrorNotice.svelte';
  import Field from './Field.svelte';
  import IconButton from './IconButton.svelte';

  interface Props {
    label: string;
    value: string;
    kind?: PathDialog['kind'];
    hint?: string;
    placeholder?: string;
    required?: boolean;
    /** Offered as the user types. */
    suggestions?: { value: string; label: string }[];
  }

  let { label, value = $bindable(), kind = 'any', hint, suggestions = [], ...input }: Props = $props();
  const listId = $props.id();
  const copying = new Job();
  let width = $state(0);

  async function browse(): Promise<void> {
    value = (await pickPath({ title: label, kind, defaultPath: value || undefined })) ?? value;
  }

  /** A long path is known by its end, but a field that is not being typed in shows its start. */
  function showEnd(field: HTMLInputElement): void {
    if (value && width > 0 && document.activeElement !== field) {
      requestAnimationFrame(() => (field.scrollLeft = field.scrollWidth));
    }
  }

  async function ondrop({ dataTransfer }: DragEvent): Promise<void> {
    if (!dataTransfer?.files.length) return;
    const paths = await copying.run('Copying the drop', (task) => droppedPaths(dataTransfer, task));
    value = paths?.[0] ?? value;
  }
</script>

<Field {label} {hint}>
  <div class="path">
    <input
      class="grow"
      list={listId}
      spellcheck="false"
      autocomplete="off"
      bind:value
      bind:clientWidth={width}
      {ondrop}
      onblur={({ currentTarget }) => showEnd(currentTarget)}
      {@attach showEnd}
      {...input}
    />
    <IconButton icon={FolderOpen} label="Browse for {label.toLowerCase()}" onclick={browse} />
    <datalist id={listId}>
      {#each suggestions as suggestion (suggestion.value)}<option {...suggestion}></option>{/each}
    </datalist>
  </div>
  <ErrorNotice error={copying.error} />
</Field>

<style>
  .path {
    display: flex;
    gap: var(--space-1);
  }
</style>
