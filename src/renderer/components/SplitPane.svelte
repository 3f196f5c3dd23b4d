<!-- @component Fills its parent with its children and, on one side, a `pane` whose size is dragged and remembered. -->
<script lang="ts">
  import { Pane, PaneGroup, PaneResizer } from 'paneforge';
  import type { Snippet } from 'svelte';
  import { Remembered } from '../shell/remembered.svelte.ts';

  interface Props {
    /** What the size is remembered under. */
    id: string;
    label: string;
    side: 'left' | 'right' | 'bottom';
    /** In pixels. */
    initial: number;
    min?: number;
    /** A closed pane stays mounted. */
    open?: boolean;
    /** Whether the divider lies between landmarks, where it must be one itself to be found by them. */
    topLevel?: boolean;
    pane: Snippet;
    children: Snippet;
  }

  const { id, label, side, initial, min = 180, open = true, topLevel = false, pane, children }: Props = $props();

  const LARGEST_PERCENT = 75;
  /** Until it is dragged, a pane takes at most this much of a small window. */
  const LARGEST_INITIAL_PERCENT = { left: 50, right: 40, bottom: 30 };

  // PaneForge counts in percent, but a pane should keep its pixels when the window is resized.
  const wanted = $derived(new Remembered<number | null>(`split.${id}`, null));
  let width = $state(innerWidth);
  let height = $state(innerHeight);
  let sizedPane = $state<Pane>();

  const length = $derived(side === 'bottom' ? height : width);
  const percentOf = (pixels: number): number => Math.min(LARGEST_PERCENT, (100 * pixels) / length);

  const size = $derived(
    wanted.value === null ? Math.min(percentOf(initial), LARGEST_INITIAL_PERCENT[side]) : percentOf(wanted.value),
  );

  function remember(): void {
    if (sizedPane) wanted.value = Math.round((sizedPane.getSize() * length) / 100);
  }
</script>

{#snippet resizer()}
  <PaneResizer
    hidden={!open}
    aria-label="Resize: {label}"
    aria-orientation={side === 'bottom' ? 'horizontal' : 'vertical'}
    onDraggingChange={remember}
    onkeyup={remember}
    ondblclick={() => (wanted.value = null)}
  />
{/snippet}

{#snippet divider()}
  {#if topLevel}
    <section class="landmark" aria-label="Divider: {label}" hidden={!open}>{@render resizer()}</section>
  {:else}
    {@render resizer()}
  {/if}
{/snippet}

{#snippet sized()}
  <Pane bind:this={sizedPane} hidden={!open} defaultSize={size} minSize={percentOf(min)} maxSize={LARGEST_PERCENT}>
    {@render pane()}
  </Pane>
{/snippet}

<div class="split" bind:clientWidth={width} bind:clientHeight={height}>
  <PaneGroup direction={side === 'bottom' ? 'vertical' : 'horizontal'} keyboardResizeBy={2}>
    {#if side === 'left'}{@render sized()}{@render divider()}{/if}
    <Pane>{@render children()}</Pane>
    {#if side !== 'left'}{@render divider()}{@render sized()}{/if}
  </PaneGroup>
</div>

<style>
  .split {
    flex: 1;
    height: 100%;
    min-height: 0;
  }

  .landmark:not([hidden]) {
    display: contents;
  }

  .split :global([data-pane-resizer]) {
    position: relative;
    z-index: 5;
    flex: 0 0 1px;
    outline: 0;
    background: var(--border);

    /* A line of one pixel, with a wider grip. */
    &::after {
      content: '';
      position: absolute;
      inset: -3px;
    }

    &:is(:hover, :focus-visible) {
      background: var(--accent);
      box-shadow: 0 0 0 1px var(--accent);
    }
  }
</style>
