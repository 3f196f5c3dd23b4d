<script lang="ts">
  import Button from '../../components/Button.svelte';
  import Dialog from '../../components/Dialog.svelte';

  const { title, text, onanswer }: { title: string; text: string; onanswer: (answer: boolean | null) => void } =
    $props();
</script>

<Dialog {title} onclose={() => onanswer(null)}>
  <p>{text}</p>
  {#snippet actions()}
    <Button onclick={() => onanswer(false)}>No</Button>
    <Button onclick={() => onanswer(true)}>Yes</Button>
  {/snippet}
</Dialog>
