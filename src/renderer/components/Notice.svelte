<!-- @component A warning, a finding or, with `prominent`, a view's verdict. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import type { Tone } from './tone.ts';
  import ToneIcon from './ToneIcon.svelte';

  interface Props {
    tone?: Tone;
    title?: string;
    prominent?: boolean;
    role?: 'alert' | 'status';
    actions?: Snippet;
    children?: Snippet;
  }

  const { tone = 'info', title, prominent = false, role, actions, children }: Props = $props();
</script>

<div class={['notice', { prominent }]} data-tone={tone} {role}>
  <span class="icon"><ToneIcon {tone} size={prominent ? 20 : 16} /></span>
  <div class="text grow">
    {#if title}<strong>{title}</strong>{/if}
    {#if children}<div>{@render children()}</div>{/if}
  </div>
  {#if actions}<div class="actions row">{@render actions()}</div>{/if}
</div>

<style>
  .notice {
    display: flex;
    gap: var(--space-2);
    padding: var(--space-2) var(--space-3);
    border: 1px solid color-mix(in srgb, var(--tone) 28%, transparent);
    border-radius: var(--radius);
    background: var(--tone-tint);
  }

  .icon {
    display: flex;
    padding-top: 2px;
  }

  .text {
    display: flex;
    flex-direction: column;
    justify-content: center;
    gap: 2px;
    overflow-wrap: anywhere;
  }

  .actions {
    align-self: center;
  }

  /* Buttons make a notice of one line taller than its text. */
  .notice:not(.prominent):has(.actions :global(button)) {
    align-items: center;
  }

  .prominent {
    gap: var(--space-3);
    padding: var(--space-3) var(--space-4);
    border-radius: var(--radius-large);
  }

  .prominent strong {
    font-size: var(--text-large);
  }
</style>
