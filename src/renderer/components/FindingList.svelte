<!-- @component What a check found in a model's files, with repeats folded away. -->
<script lang="ts">
  import type { Finding } from '../../core/formats/finding.ts';
  import { groupFindings, isMissingReport } from '../../core/integrity/summaries.ts';
  import Panel from './Panel.svelte';
  import Prose from './Prose.svelte';
  import { toneOf } from './tone.ts';
  import ToneIcon from './ToneIcon.svelte';

  const { findings, title = 'Findings' }: { findings: Finding[]; title?: string } = $props();

  const SHOWN_OF_A_KIND = 2;
  const MOST_OF_A_KIND = 500;

  const groups = $derived(groupFindings(findings.filter((finding) => !isMissingReport(finding))));
</script>

{#snippet line({ severity, code, message }: Finding)}
  <div class="finding">
    <span class="icon"><ToneIcon tone={toneOf(severity)} label={severity} /></span>
    <p><code>{code}</code> <Prose text={message} /></p>
  </div>
{/snippet}

{#if groups.length > 0}
  <Panel {title}>
    {#each groups as group (group)}
      {#each group.slice(0, SHOWN_OF_A_KIND) as finding (finding)}{@render line(finding)}{/each}
      {#if group.length > SHOWN_OF_A_KIND}
        <details>
          <summary class="muted">{group.length - SHOWN_OF_A_KIND} more like these</summary>
          <div class="stack">
            {#each group.slice(SHOWN_OF_A_KIND, MOST_OF_A_KIND) as finding (finding)}{@render line(finding)}{/each}
            {#if group.length > MOST_OF_A_KIND}
              <p class="muted">An export as JSON lists the rest.</p>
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
    grid-template-columns: 16px 1fr;
    gap: var(--space-2);
  }

  .icon {
    display: flex;
    align-self: start;
    padding-top: 2px;
  }

  code {
    margin-right: var(--space-1);
    font-weight: 600;
  }

  summary {
    margin-left: 24px;
  }
</style>
