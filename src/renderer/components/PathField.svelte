<!-- @component A path that can be typed, browsed for or dropped. -->
<script lang="ts">
  import FolderOpen from '@lucide/svelte/icons/folder-open';
  import type { PathDialog } from '../../core/api/files.ts';
  import { isRunnable } from '../../core/drop/dropped.ts';
  import { FaultlineError } from '../../core/errors.ts';
  import type { Task } from '../../core/task.ts';
  import { api } from '../host/api.ts';
  import { droppedPaths } from '../host/drop.ts';
  import { baseName } from '../host/paths.ts';
  import { Job } from '../shell/job.svelte.ts';
  import { pickPath } from '../shell/pick-path.svelte.ts';
  import DropChoice, { type DropOption } from './DropChoice.svelte';
  import Field from './Field.svelte';
  import IconButton from './IconButton.svelte';
  import JobStatus from './JobStatus.svelte';

  interface Props {
    label: string;
    value: string;
    kind?: PathDialog['kind'];
    /** Whether it takes a model or a trace, which several dropped files may make. */
    takesModel?: boolean;
    hint?: string;
    placeholder?: string;
    required?: boolean;
    /** Offered as the user types. */
    suggestions?: { value: string; label: string }[];
  }

  let {
    label,
    value = $bindable(),
    kind = 'any',
    takesModel = false,
    hint,
    suggestions = [],
    ...input
  }: Props = $props();
  const listId = $props.id();
  const copying = new Job();
  let width = $state(0);
  let choices = $state.raw<DropOption[] | null>(null);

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
    const dropped = await copying.run('Opening the drop', (task) => choicesIn(dataTransfer, task));
    if (dropped?.length === 1) choose(dropped[0].path);
    else choices = dropped ?? null;
  }

  async function choicesIn(transfer: DataTransfer, task: Task): Promise<DropOption[]> {
    const paths = await droppedPaths(transfer, task, { inPlace: kind === 'folder' || kind === 'save' });
    if (!takesModel) {
      return paths.map((path) => ({ path, name: baseName(path), description: '', files: [], fits: true }));
    }
    const things = await api.files.sortDrop(paths, task);
    if (things.length > 1 || isRunnable(things[0])) {
      return things.map((thing) => ({ ...thing, fits: isRunnable(thing) }));
    }
    const [{ name, description }] = things;
    throw new FaultlineError('no-model', `${name} is neither a whole model nor a trace. ${description}`);
  }

  function choose(path: string): void {
    value = path;
    choices = null;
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
  <JobStatus job={copying} />
</Field>
{#if choices}<DropChoice {label} {choices} onchoose={choose} onclose={() => (choices = null)} />{/if}

<style>
  .path {
    display: flex;
    gap: var(--space-1);
  }
</style>
