<!-- @component Fills its parent with its children and, on one side, a `pane` whose size is dragged and remembered. -->
<script lang="ts">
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
    pane: Snippet;
    children: Snippet;
  }

  const { id, label, side, initial, min = 180, open = true, pane, children }: Props = $props();

  const KEY_STEP = 24;
  const LARGEST_SHARE = 0.75;

  const wanted = $derived(new Remembered(`split.${id}`, initial));
  let container: HTMLElement;
  let width = $state(innerWidth);
  let height = $state(innerHeight);

  const max = $derived(Math.round(LARGEST_SHARE * (side === 'bottom' ? height : width)));
  const size = $derived(Math.round(Math.max(min, Math.min(wanted.value, max))));

  function drag(event: PointerEvent & { currentTarget: HTMLElement }): void {
    if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
    const { left, right, bottom } = container.getBoundingClientRect();
    wanted.value = { left: event.clientX - left, right: right - event.clientX, bottom: bottom - event.clientY }[side];
  }

  function nudge(event: KeyboardEvent): void {
    const towardsEnd = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!towardsEnd) return;
    event.preventDefault();
    wanted.value = size + KEY_STEP * (side === 'left' ? towardsEnd : -towardsEnd);
  }
</script>

{#snippet divider()}
  <!-- svelte-ignore a11y_no_noninteractive_tabindex, a11y_no_noninteractive_element_interactions -->
  <div
    role="separator"
    tabindex="0"
    hidden={!open}
    aria-label="Resize: {label}"
    aria-orientation={side === 'bottom' ? 'horizontal' : 'vertical'}
    aria-valuenow={size}
    aria-valuemin={min}
    aria-valuemax={max}
    onpointerdown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
    onpointermove={drag}
    ondblclick={() => (wanted.value = initial)}
    onkeydown={nudge}
  ></div>
{/snippet}

{#snippet sized()}
  <div class="pane" hidden={!open} style:flex-basis="{size}px">{@render pane()}</div>
{/snippet}

<div class={['split', side]} bind:this={container} bind:clientWidth={width} bind:clientHeight={height}>
  {#if side === 'left'}{@render sized()}{@render divider()}{/if}
  <div class="rest">{@render children()}</div>
  {#if side !== 'left'}{@render divider()}{@render sized()}{/if}
</div>

<style>
  .split {
    display: flex;
    flex: 1;
    height: 100%;
    min-height: 0;
  }

  .bottom {
    flex-direction: column;
  }

  .pane,
  .rest {
    flex: none;
    min-width: 0;
    min-height: 0;
    overflow: hidden;
  }

  .rest {
    flex: 1;
  }

  [role='separator'] {
    position: relative;
    z-index: 5;
    flex: 0 0 1px;
    outline: 0;
    background: var(--border);
    cursor: col-resize;
    touch-action: none;
    user-select: none;
  }

  .bottom > [role='separator'] {
    cursor: row-resize;
  }

  /* A line of one pixel, with a wider grip. */
  [role='separator']::after {
    content: '';
    position: absolute;
    inset: -3px;
  }

  [role='separator']:is(:hover, :focus-visible) {
    background: var(--accent);
    box-shadow: 0 0 0 1px var(--accent);
  }
</style>
