<!-- @component A row of the side bar that leads to a route. -->
<script lang="ts">
  import type { LucideIcon } from '@lucide/svelte';
  import { currentRoute, hrefOf, type Route } from '../shell/navigation.svelte.ts';
  import { toneOf, type Tone } from './tone.ts';
  import ToneIcon from './ToneIcon.svelte';

  interface Props {
    label: string;
    route: Route;
    /** Small text at the row's end: a time, a type. */
    detail?: string;
    icon?: LucideIcon;
    /** Shown as an icon, in place of `icon`. */
    verdict?: string | null;
    /** Where the verdict's own is not the right one. */
    tone?: Tone;
    current?: boolean;
  }

  const { label, route, detail, icon: Icon, verdict, tone, current }: Props = $props();
  const href = $derived(hrefOf(route));
</script>

<a {href} title={label} aria-current={(current ?? href === hrefOf(currentRoute())) ? 'page' : undefined}>
  {#if verdict}<ToneIcon tone={tone ?? toneOf(verdict)} size={15} label={verdict} />{:else if Icon}<Icon
      size={15}
    />{/if}
  <span class="grow truncate">{label}</span>
  {#if detail}<span class="detail">{detail}</span>{/if}
</a>

<style>
  a {
    display: flex;
    align-items: center;
    gap: var(--space-2);
    height: var(--control-height);
    padding: 0 var(--space-2);
    border-radius: var(--radius);
    outline-offset: -2px;
    color: inherit;
    text-decoration: none;
  }

  a:hover {
    background: var(--surface-hover);
  }

  a[aria-current] {
    background: var(--accent-tint);
    color: var(--accent);
    font-weight: 500;
  }

  .detail {
    color: var(--text-muted);
    font-size: 11px;
    font-weight: 400;
    font-variant-numeric: tabular-nums;
    white-space: nowrap;
  }
</style>
