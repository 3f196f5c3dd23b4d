<!-- @component Asks which of several dropped things a field is to take. -->
<script lang="ts" module>
  import type { Dropped } from '../../core/drop/dropped.ts';

  /** `fits`: whether the field can take it. */
  export type DropOption = Pick<Dropped, 'name' | 'description' | 'files' | 'path'> & { fits: boolean };
</script>

<script lang="ts">
  import Button from './Button.svelte';
  import Dialog from './Dialog.svelte';
  import DroppedThing from './DroppedThing.svelte';

  interface Props {
    /** The field's. */
    label: string;
    choices: DropOption[];
    onchoose: (path: string) => void;
    onclose: () => void;
  }

  const { label, choices, onchoose, onclose }: Props = $props();
</script>

<Dialog title="Choose one for “{label}”" width={560} {onclose}>
  <p class="muted">This field takes one of the things that were dropped. The others are not used.</p>
  {#each choices as choice (choice.path)}
    <div class="choice">
      <DroppedThing thing={choice} />
      {#if choice.fits}
        <Button aria-label="Use this: {choice.name}" onclick={() => onchoose(choice.path)}>Use this</Button>
      {:else}
        <span class="muted small">Cannot be used here</span>
      {/if}
    </div>
  {/each}
  {#snippet actions()}<Button onclick={onclose}>Cancel</Button>{/snippet}
</Dialog>

<style>
  .choice {
    display: grid;
    grid-template-columns: 1fr max-content;
    align-items: center;
    gap: var(--space-4);
  }
</style>
