<!-- @component A word or two, such as a verdict: `<Badge tone={toneOf(verdict)}>{verdict}</Badge>`. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import type { Tone } from './tone.ts';
  import ToneIcon from './ToneIcon.svelte';

  const { tone = 'neutral', children }: { tone?: Tone; children: Snippet } = $props();
</script>

<span class="badge" data-tone={tone}>
  {#if tone !== 'neutral' && tone !== 'info'}<ToneIcon {tone} size={12} />{/if}
  <span class="word">{@render children()}</span>
</span>

<style>
  .badge {
    display: inline-flex;
    flex: none;
    align-items: center;
    gap: var(--space-1);
    padding: 1px 7px;
    border-radius: 10px;
    background: var(--tone-tint);
    color: var(--tone);
    font-size: var(--text-small);
    font-weight: 500;
    white-space: nowrap;
  }

  /* In a sentence, the word gives the baseline, and not the icon. */
  .word {
    align-self: baseline;
  }
</style>
