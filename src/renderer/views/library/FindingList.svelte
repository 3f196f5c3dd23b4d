<script lang="ts">
  import type { Finding } from '../../../core/integrity/finding.ts';
  import { groupFindings } from '../../../core/integrity/summaries.ts';
  import Panel from '../../components/Panel.svelte';
  import { toneOf } from '../../components/tone.ts';
  import ToneIcon from '../../components/ToneIcon.svelte';

  const { findings }: { findings: Finding[] } = $props();

  const SHOWN_OF_A_KIND = 2;
  const MOST_OF_A_KIND = 500;
</script>

{#snippet line({ severity, code, message }: Finding)}
  <div class="finding">
    <span class="icon"><ToneIcon tone={toneOf(severity)} label={severity} /></span>
    <code>{code}</code>
    <p>{message}</p>
  </div>
{/snippet}

{#if findings.length > 0}
  <Panel title="Findings">
    {#each groupFindings(findings) as group (group)}
      {#each group.slice(0, SHOWN_OF_A_KIND) as finding (finding)}{@render line(finding)}{/each}
      {#if group.length > SHOWN_OF_A_KIND}
        <details>
          <summary class="muted">{group.length - SHOWN_OF_A_KIND} more like these</summary>
          <div class="stack">
            {#each group.slice(SHOWN_OF_A_KIND, MOST_OF_A_KIND) as finding (finding)}{@render line(finding)}{/each}
            {#if group.length > MOST_OF_A_KIND}
              <p class="muted">The rest are listed by <code>faultline check --json</code>.</p>
            {/if}
          </div>
        </details>
      {/if}
    {/each}
  </Panel>
{/if}

<style>
  .finding {
    display: grid;
    grid-template-columns: 16px 172px 1fr;
    align-items: baseline;
    gap: var(--space-2);
  }

  .icon {
    display: flex;
    align-self: start;
    padding-top: 2px;
  }

  summary {
    margin-left: 204px;
  }
</style>
