<!-- @component A bare modal box, open for as long as it is mounted. Most callers want `Dialog`. -->
<script lang="ts">
  import { Dialog } from 'bits-ui';
  import { onMount } from 'svelte';
  import { openModals } from '../shell/toasts.svelte.ts';
  import Toasts from '../shell/Toasts.svelte';

  interface Props extends Pick<Dialog.ContentProps, 'interactOutsideBehavior' | 'onOpenAutoFocus' | 'children'> {
    label: string;
    width: number;
    onclose: () => void;
  }

  const { label, width, onclose, children, interactOutsideBehavior = 'ignore', onOpenAutoFocus }: Props = $props();
  const id = $props.id();

  onMount(() => {
    openModals.add(id);
    return () => openModals.delete(id);
  });
</script>

<Dialog.Root bind:open={() => true, onclose}>
  <div class="backdrop" style:--depth={[...openModals].indexOf(id)}>
    <Dialog.Content aria-label={label} style="width: {width}px" {interactOutsideBehavior} {onOpenAutoFocus}>
      {@render children?.()}
      <Toasts modal={id} />
    </Dialog.Content>
  </div>
</Dialog.Root>

<style>
  .backdrop {
    position: fixed;
    inset: 0;
    z-index: calc(100 + var(--depth));
    background: light-dark(#1b1f2733, #00000080);
  }

  .backdrop > :global([role='dialog']) {
    position: relative;
    display: flex;
    flex-direction: column;
    max-width: calc(100vw - 48px);
    max-height: 86vh;
    margin: 7vh auto 0;
    overflow: hidden;
    /* bits-ui contains its layout, which would shut a dialog that opens from this one inside it. */
    contain: none !important;
    border: 1px solid var(--border-strong);
    border-radius: var(--radius-large);
    outline: 0;
    background: var(--surface-raised);
    box-shadow: var(--shadow);
  }
</style>
