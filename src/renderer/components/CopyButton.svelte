<script lang="ts">
  import Copy from '@lucide/svelte/icons/copy';
  import { notify, notifyError } from '../shell/toasts.svelte.ts';
  import IconButton from './IconButton.svelte';

  const { text, label = 'Copy' }: { text: string; label?: string } = $props();
</script>

<IconButton
  icon={Copy}
  {label}
  onclick={() => navigator.clipboard.writeText(text).then(() => notify('Copied.'), notifyError)}
/>
