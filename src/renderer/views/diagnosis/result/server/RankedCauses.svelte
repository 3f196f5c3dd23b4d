<script lang="ts">
  import { nats } from '../../../../../core/diagnosis/server/report/labels.ts';
  import type { RankedCause } from '../../../../../core/diagnosis/server/report/server-report.ts';
  import { percent } from '../../../../../core/wording.ts';
  import Badge from '../../../../components/Badge.svelte';
  import Panel from '../../../../components/Panel.svelte';
  import Prose from '../../../../components/Prose.svelte';

  const { ranking }: { ranking: RankedCause[] } = $props();
</script>

{#if ranking.length > 0}
  <Panel title="Ranked causes" note="The error that is left with each one patched into the reference." flush>
    <table>
      <thead>
        <tr><th>Cause</th><th class="number">Share left</th><th class="number">On a fresh prompt</th></tr>
      </thead>
      <tbody>
        {#each ranking as { id, explanation, left, freshError, confirmed }, index (index)}
          <tr>
            <td>
              <span class="mono">{id}</span>
              {#if confirmed}<Badge tone="good">confirmed</Badge>{/if}
              <p class="muted small"><Prose text={explanation} /></p>
            </td>
            <td class="number">{percent(left)}</td>
            <td class="number">{freshError === null ? 'not tested' : `${nats(freshError)} nats`}</td>
          </tr>
        {/each}
      </tbody>
    </table>
  </Panel>
{/if}
