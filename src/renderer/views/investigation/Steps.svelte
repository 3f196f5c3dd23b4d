<!-- @component What to do next, the phases with their gates, and the phase or tool that is chosen. -->
<script lang="ts">
  import ArrowRight from '@lucide/svelte/icons/arrow-right';
  import type { InvestigationPhase } from '../../../core/investigation/entries.ts';
  import { blockingGate, gatesOf, isSolved, PHASE_LABELS } from '../../../core/investigation/gates.ts';
  import { nextStep, type NextStep } from '../../../core/investigation/next-step.ts';
  import type { Overview } from '../../../core/investigation/overview.ts';
  import { commandBlocks, isImported } from '../../../core/investigation/report/commands.ts';
  import Blocks from '../../components/Blocks.svelte';
  import Button from '../../components/Button.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import Notice from '../../components/Notice.svelte';
  import Panel from '../../components/Panel.svelte';
  import ScrollArea from '../../components/ScrollArea.svelte';
  import ToneIcon from '../../components/ToneIcon.svelte';
  import GatePanel from './GatePanel.svelte';
  import Close from './phases/Close.svelte';
  import Fix from './phases/Fix.svelte';
  import Guard from './phases/Guard.svelte';
  import Hypothesise from './phases/Hypothesise.svelte';
  import LoopPhase from './phases/LoopPhase.svelte';
  import Minimise from './phases/Minimise.svelte';
  import Probe from './phases/Probe.svelte';
  import Triage from './phases/Triage.svelte';
  import Summary from './Summary.svelte';
  import Bisect from './tools/Bisect.svelte';
  import Flakes from './tools/Flakes.svelte';
  import Ledgers from './tools/Ledgers.svelte';
  import Rollback from './tools/Rollback.svelte';
  import Shapes from './tools/Shapes.svelte';
  import Traceback from './tools/Traceback.svelte';
  import { jobOf } from './work.svelte.ts';

  const { overview, onreport }: { overview: Overview; onreport: () => void } = $props();

  const PHASE_VIEWS = {
    triage: Triage,
    loop: LoopPhase,
    minimise: Minimise,
    hypothesise: Hypothesise,
    probe: Probe,
    fix: Fix,
    guard: Guard,
    close: Close,
  };
  const TOOLS = { Flakes, Bisect, Traceback, Ledgers, Shapes, Rollback };
  const GATE_TONES = { met: 'good', 'passed-over': 'warn', open: 'neutral' } as const;
  type Place = InvestigationPhase | keyof typeof TOOLS;

  const investigation = $derived(overview.investigation);
  // The view is made afresh for each investigation.
  // svelte-ignore state_referenced_locally
  const job = jobOf(overview.investigation.id);
  const gates = $derived(gatesOf(investigation));
  const next = $derived(nextStep(investigation));
  const nextPlace = $derived(placeOf(next));

  /** Until the user works in a place, the page follows the next step. After that, a result stays in sight. */
  let chosen = $state<Place | null>(null);
  const place = $derived(chosen ?? nextPlace);
  const gate = $derived(gates.find(({ phase }) => phase === place));
  const blocker = $derived(
    gate && !['triage', 'loop', 'hypothesise'].includes(gate.phase)
      ? blockingGate(investigation, gate.phase)
      : undefined,
  );
  const View = $derived({ ...PHASE_VIEWS, ...TOOLS }[place]);

  function placeOf({ phase }: NextStep): Place {
    if (phase === 'report') return 'close';
    return phase === 'flakes' ? 'Flakes' : phase;
  }

  function labelOf(of: Place): string {
    return PHASE_LABELS[of as InvestigationPhase] ?? of;
  }
</script>

<div class="steps">
  <div class="top stack">
    <!-- First, so that it holds still while the notice and the job change height. -->
    <nav aria-label="Phases and tools">
      <div class="phases">
        {#each gates as { phase, status } (phase)}
          <button type="button" aria-current={place === phase ? 'step' : undefined} onclick={() => (chosen = phase)}>
            <ToneIcon tone={GATE_TONES[status]} size={14} />
            {PHASE_LABELS[phase]}<span class="visually-hidden">, gate {status}</span>
          </button>
        {/each}
      </div>
      <div class="small">
        <span class="muted">Tools</span>
        {#each Object.keys(TOOLS) as Place[] as tool (tool)}
          <button type="button" aria-current={place === tool ? 'true' : undefined} onclick={() => (chosen = tool)}>
            {tool}
          </button>
        {/each}
      </div>
    </nav>
    <Notice tone={isSolved(investigation) ? 'good' : 'info'} role="status">
      <strong>Next:</strong>
      {next.text}
      {#snippet actions()}
        {#if next.phase === 'report'}
          <Button variant="primary" onclick={onreport}>Export the report</Button>
        {:else if place !== nextPlace}
          <Button icon={ArrowRight} onclick={() => (chosen = nextPlace)}>Go to {labelOf(nextPlace)}</Button>
        {/if}
      {/snippet}
    </Notice>
    <JobStatus {job} />
  </div>

  <div class="work">
    {#key place}
      <ScrollArea label={labelOf(place)}>
        {#if !chosen || place === 'triage'}<Summary {overview} />{/if}
        {#if isImported(investigation) && investigation.loop}
          <Panel title="What it would run" note="It came from elsewhere. Read this before you run any step.">
            <Blocks blocks={commandBlocks(investigation)} />
          </Panel>
        {/if}
        {#if blocker}
          <Notice tone="warn">The {PHASE_LABELS[blocker.phase]} gate comes first: {blocker.condition}</Notice>
        {/if}
        <div class="stack" onsubmitcapture={() => (chosen = place)}><View {overview} /></div>
        {#if gate && gate.phase !== 'triage'}<GatePanel {gate} {overview} onpassed={() => (chosen = null)} />{/if}
      </ScrollArea>
    {/key}
  </div>
</div>

<style>
  .steps {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  .top {
    gap: var(--space-2);
    padding: var(--space-2) var(--space-5) var(--space-3);
    border-bottom: 1px solid var(--border);
  }

  .work {
    flex: 1;
    min-height: 0;
  }

  /* A low window has no room for a top that holds still. */
  @media (height < 700px) {
    .steps {
      overflow-y: auto;
    }

    .work {
      flex: none;
    }
  }

  nav > div {
    display: flex;
    flex-wrap: wrap;
    align-items: center;
    gap: 2px;
  }

  nav button,
  nav .muted {
    position: relative;
    display: inline-flex;
    align-items: center;
    gap: var(--space-1);
    padding: var(--space-1) 6px;
    border-radius: var(--radius);
  }

  .phases button {
    flex: 1 1 auto;
    justify-content: center;
    font-weight: 500;
  }

  nav button:hover {
    background: var(--surface-hover);
  }

  nav button[aria-current] {
    background: var(--accent-tint);
    box-shadow: inset 0 -2px var(--accent);
  }
</style>
