<script lang="ts">
  import Crosshair from '@lucide/svelte/icons/crosshair';
  import type { DiagnosisResult, StageResult } from '../../../../core/diagnosis/result.ts';
  import { openGaps, place, relativeError } from '../../../../core/diagnosis/labels.ts';
  import Button from '../../../components/Button.svelte';
  import CopyButton from '../../../components/CopyButton.svelte';
  import Deferred from '../../../components/Deferred.svelte';
  import Notice from '../../../components/Notice.svelte';
  import Panel from '../../../components/Panel.svelte';
  import Prose from '../../../components/Prose.svelte';
  import { toneOf } from '../../../components/tone.ts';
  import { prettyJson } from '../../../components/text.ts';
  import Inspector from '../inspector/Inspector.svelte';
  import { changePatchAndRun, diagnosisJob } from '../session.svelte.ts';
  import BatchRows from './BatchRows.svelte';
  import BoundaryMap from './BoundaryMap.svelte';
  import CauseCard from './CauseCard.svelte';
  import ErrorPlot from './ErrorPlot.svelte';
  import Evidence from './Evidence.svelte';
  import type { Cell } from './map-cells.ts';
  import TokenChips from './TokenChips.svelte';
  import FindingList from '../../../components/FindingList.svelte';
  import HeadroomPanel from './HeadroomPanel.svelte';
  import QualityPanel from './QualityPanel.svelte';
  import AnswerTokens from './server/AnswerTokens.svelte';
  import PositionPlot from './server/PositionPlot.svelte';
  import RankedCauses from './server/RankedCauses.svelte';
  import ServerChecks from './server/ServerChecks.svelte';

  /** `stale`: whether the files that it judged have changed since. */
  const { runId, result, stale = false }: { runId: string; result: DiagnosisResult; stale?: boolean } = $props();

  const VERDICT_WORDS = { match: 'Match', diverged: 'Diverged', inconclusive: 'Inconclusive' };

  let inspected = $state.raw<StageResult | null>(null);
  let tokensPanel = $state<HTMLElement>();

  const { nextProbe, server } = $derived(result);
  const hasPatch = $derived(Object.keys(nextProbe?.patch ?? {}).length > 0);
  const tokensDiffer = $derived(result.tokens.status === 'diverged');

  function open({ boundary, stage }: Cell): void {
    if (boundary === 'tokens') tokensPanel?.scrollIntoView({ block: 'center' });
    else inspected = stage ?? result.stages.find(({ step }) => step === 'logits') ?? null;
  }

  /** Focus starts at the verdict, so that it is read out, unless the user is typing. */
  function takeFocus(verdict: HTMLElement): void {
    if (document.activeElement === document.body) verdict.focus();
  }
</script>

{#snippet tokens()}<div bind:this={tokensPanel}><TokenChips tokens={result.tokens} /></div>{/snippet}

<section aria-label="Verdict" tabindex="-1" {@attach takeFocus}>
  <Notice
    prominent
    tone={stale ? 'neutral' : toneOf(result.verdict)}
    title="{stale ? 'Was: ' : ''}{VERDICT_WORDS[result.verdict]}"
  >
    <Prose text={result.summary} />
  </Notice>
</section>

{#each openGaps(result) as { what, next }, index (index)}
  <Notice tone="warn" title="Not verified"><Prose text="{what} {next}" /></Notice>
{/each}
{#if result.batch}<BatchRows batch={result.batch} />{/if}
{#each result.warnings as warning, index (index)}<Notice tone="warn">{warning}</Notice>{/each}
{#each result.faultyProbes as probe, index (index)}
  <Notice tone="warn" title="Bad capture at {place(probe)}">
    This recording is off by {relativeError(probe.error)}, but what was computed from it is right. Fix the capture, not
    the model.
  </Notice>
{/each}

<div class="halves">
  <div class="stack">
    {#each result.causes as cause, index (index)}<CauseCard {cause} isFirst={index === 0} />{/each}
    {#each result.unexplained as divergence, index (index)}
      <Panel title="No known cause fits" note="at {place(divergence)}">
        <p>The error is {relativeError(divergence.error)}, and {relativeError(divergence.allowance)} is allowed.</p>
        <p>{divergence.pattern.join(' ')}</p>
      </Panel>
    {/each}
    {#if tokensDiffer}{@render tokens()}{/if}
    {#if result.quality}<QualityPanel quality={result.quality} />{/if}
    {#if server}
      <RankedCauses ranking={server.ranking} />
      <AnswerTokens answers={server.answers} />
    {:else}
      <Deferred><BoundaryMap {result} onopen={open} /></Deferred>
    {/if}
  </div>

  <div class="stack">
    {#if server}
      {#if server.fit}<PositionPlot answers={server.answers} noise={server.fit.noise} />{/if}
      <ServerChecks report={server} />
    {:else}
      <Deferred><ErrorPlot stages={result.stages} onopen={(stage) => (inspected = stage)} /></Deferred>
    {/if}
    <Deferred>
      {#if !tokensDiffer && !server}{@render tokens()}{/if}
      {#if nextProbe}
        <Panel title="Next probe">
          {#snippet actions()}
            {#if hasPatch}<CopyButton text={prettyJson(nextProbe.patch)} label="Copy the probe" />{/if}
          {/snippet}
          <p>{nextProbe.reason}</p>
          {#if hasPatch}<pre>{JSON.stringify(nextProbe.patch)}</pre>{/if}
          {#if result.candidate.kind === 'model'}
            <div class="row">
              <Button
                icon={Crosshair}
                disabled={diagnosisJob.running}
                onclick={() => changePatchAndRun(nextProbe.patch)}
              >
                Run this probe
              </Button>
            </div>
          {/if}
        </Panel>
      {/if}
      <FindingList title="In the files" findings={result.findings} />
      <HeadroomPanel headroom={result.headroom} />
      <Evidence {result} />
    </Deferred>
  </div>
</div>

{#if inspected}<Inspector {runId} {result} bind:stage={inspected} onclose={() => (inspected = null)} />{/if}

<style>
  section {
    outline: 0;
  }

  .halves {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(min(100%, 480px), 1fr));
    gap: var(--space-4);
  }

  .stack {
    gap: var(--space-4);
  }
</style>
