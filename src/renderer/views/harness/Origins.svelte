<script lang="ts">
  import type { ValueOrigin } from '../../../core/config/origins.ts';
  import { shorten } from '../../../core/plain-text.ts';
  import Badge from '../../components/Badge.svelte';
  import Panel from '../../components/Panel.svelte';

  const { origins }: { origins: ValueOrigin[] } = $props();

  const LONGEST_VALUE = 120;

  function show(value: unknown): string {
    return shorten(JSON.stringify(value), LONGEST_VALUE);
  }

  /** What somebody set comes before the defaults. */
  const rows = $derived(origins.toSorted((a, b) => Number(a.source === 'default') - Number(b.source === 'default')));
</script>

<Panel title="Where each value came from" note="Defaults, the model, the profile, then patches: later wins." flush>
  <table>
    <thead><tr><th>Key</th><th>Value</th><th>Set by</th><th>Overrode</th></tr></thead>
    <tbody>
      {#each rows as { path, value, source, overrode } (path)}
        <tr>
          <td class="mono">
            {#each path.split(/(?<=\.)/) as key, index (index)}{key}<wbr />{/each}
          </td>
          <td class="mono value">{show(value)}</td>
          <td><Badge tone={source === 'default' ? 'neutral' : 'info'}>{source}</Badge></td>
          <td class="muted small value">
            {#each overrode.toReversed() as earlier, index (index)}
              <div><code>{show(earlier.value)}</code> from {earlier.source}</div>
            {/each}
          </td>
        </tr>
      {/each}
    </tbody>
  </table>
</Panel>

<style>
  .value {
    min-width: 10ch;
    overflow-wrap: anywhere;
  }
</style>
