<script lang="ts">
  import ConfirmDialog from '../components/ConfirmDialog.svelte';
  import type { Question } from './confirm.ts';

  const { title, text, verb, onanswer }: Question & { onanswer: (goesAhead: boolean) => void } = $props();
</script>

<ConfirmDialog {title} {verb} onconfirm={() => onanswer(true)} onclose={() => onanswer(false)}>
  <p>{text}</p>
</ConfirmDialog>
