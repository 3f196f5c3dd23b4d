<!-- @component A model as commands take it: a path, a library ID, `hf:OWNER/NAME` or `demo`. -->
<script lang="ts">
  import type { ComponentProps } from 'svelte';
  import { api } from '../host/api.ts';
  import { notifyError } from '../shell/toasts.svelte.ts';
  import PathField from './PathField.svelte';

  let { value = $bindable(), ...rest }: Omit<ComponentProps<typeof PathField>, 'kind' | 'suggestions'> = $props();

  const DEMO = { value: 'demo', label: 'The built-in tiny Llama' };

  let suggestions = $state.raw([DEMO]);
  Promise.all([api.library.list(), api.library.downloaded()]).then(([entries, repositories]) => {
    suggestions = [
      ...entries.map(({ id, path }) => ({ value: id, label: path })),
      ...repositories.map((repository) => ({ value: `hf:${repository}`, label: 'Downloaded' })),
      DEMO,
    ];
  }, notifyError);
</script>

<PathField takesModel placeholder="A path, an ID, hf:OWNER/NAME or ollama:NAME" {suggestions} bind:value {...rest} />
