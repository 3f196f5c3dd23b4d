<script lang="ts">
  /** `share` runs from 0 to 1; leave it out where it is unknown. */
  const { label, share }: { label: string; share?: number } = $props();
</script>

<div role="progressbar" aria-label={label} aria-valuenow={share === undefined ? undefined : Math.floor(100 * share)}>
  <span style:width="{100 * (share ?? 0)}%"></span>
</div>

<style>
  div {
    height: 4px;
    overflow: hidden;
    border-radius: 2px;
    background: var(--surface-hover);
  }

  span {
    display: block;
    height: 100%;
    background: var(--accent);
  }
</style>
