<!-- @component Names beside their values. Facts without a value are left out. -->
<script lang="ts">
  import Prose from './Prose.svelte';

  const { facts, verbatim }: { facts: Record<string, string | number | null | undefined>; verbatim?: boolean } =
    $props();
</script>

<dl>
  {#each Object.entries(facts).filter(([, value]) => (value ?? '') !== '') as [name, value] (name)}
    <dt class="muted">{name}</dt>
    <dd><Prose text={String(value)} {verbatim} /></dd>
  {/each}
</dl>

<style>
  dl {
    display: grid;
    grid-template-columns: max-content minmax(0, 1fr);
    gap: var(--space-1) var(--space-4);
    font-variant-numeric: tabular-nums;
  }

  @container area (width < 440px) {
    dl {
      grid-template-columns: minmax(0, 1fr);
      gap: 0;
    }

    dd + dt {
      margin-top: var(--space-2);
    }
  }
</style>
