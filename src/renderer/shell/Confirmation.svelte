<script lang="ts">
  import ConfirmDialog from '../components/ConfirmDialog.svelte';
  import type { ConfirmQuestion } from './confirm.ts';

  const { title, text, verb, onanswer }: ConfirmQuestion & { onanswer: (goesAhead: boolean) => void } = $props();
</script>

<ConfirmDialog {title} {verb} onconfirm={() => onanswer(true)} onclose={() => onanswer(false)}>
  <p>{text}</p>
</ConfirmDialog>
