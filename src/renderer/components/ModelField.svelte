<!-- @component A model as commands take it: a path, a library ID, `hf:OWNER/NAME` or `demo`. -->
<script lang="ts">
  import type { ComponentProps } from 'svelte';
  import PathField from './PathField.svelte';

  let { value = $bindable(), ...rest }: Omit<ComponentProps<typeof PathField>, 'kind' | 'suggestions'> = $props();

  const suggestions = [{ value: 'demo', label: 'The built-in tiny Llama' }];
</script>

<PathField placeholder="A path, a library ID or hf:OWNER/NAME" {suggestions} bind:value {...rest} />
