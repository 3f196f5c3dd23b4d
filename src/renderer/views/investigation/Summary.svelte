<script lang="ts">
  import { latest } from '../../../core/investigation/investigation.ts';
  import { describeLoop } from '../../../core/investigation/loops/describe-loop.ts';
  import type { Overview } from '../../../core/investigation/overview.ts';
  import { describeEvidence } from '../../../core/investigation/timeline.ts';
  import { place } from '../../../core/diagnosis/labels.ts';
  import { shorten } from '../../../core/plain-text.ts';
  import Facts from '../../components/Facts.svelte';
  import Panel from '../../components/Panel.svelte';

  const { overview }: { overview: Overview } = $props();

  const facts = $derived.by(() => {
    const { investigation, diagnosis, insights } = overview;
    const { symptom, loop, lastRun, hypotheses } = investigation;
    const git = latest(investigation, 'opened')?.git;
    const leading =
      hypotheses.find(({ status }) => status === 'confirmed') ?? hypotheses.find(({ status }) => status === 'open');
    return {
      Symptom: shorten(symptom, 400),
      Reference: diagnosis && `${diagnosis.reference.name} (${diagnosis.reference.runtime})`,
      'First divergence': diagnosis?.firstDivergence && place(diagnosis.firstDivergence),
      Source:
        git &&
        `${git.branch} at ${git.head?.slice(0, 12) ?? 'no commit'}${git.status ? ', with uncommitted changes' : ''}`,
      Loop: loop && shorten(describeLoop(loop), 200),
      'Last run': lastRun && describeEvidence(lastRun),
      [leading?.status === 'confirmed' ? 'Confirmed cause' : 'Leading hypothesis']:
        leading && shorten(leading.statement, 300),
      'Seen before': insights[0] && shorten(`${insights[0].date}: ${insights[0].cause} Fix: ${insights[0].fix}`, 300),
    };
  });
</script>

<Panel title="What is known"><Facts {facts} /></Panel>
