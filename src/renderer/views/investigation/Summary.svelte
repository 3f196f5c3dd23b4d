<script lang="ts">
  import { confirmedHypotheses } from '../../../core/investigation/investigation.ts';
  import { describeLoop } from '../../../core/investigation/loops/describe-loop.ts';
  import type { Overview } from '../../../core/investigation/overview.ts';
  import { describeSource, openingSource } from '../../../core/investigation/source.ts';
  import { describeEvidence } from '../../../core/investigation/timeline.ts';
  import { place } from '../../../core/diagnosis/labels.ts';
  import { shorten } from '../../../core/plain-text.ts';
  import Facts from '../../components/Facts.svelte';
  import Panel from '../../components/Panel.svelte';

  const { overview }: { overview: Overview } = $props();

  const facts = $derived.by(() => {
    const { investigation, diagnosis, insights } = overview;
    const { symptom, loop, lastRun, hypotheses } = investigation;
    const first = diagnosis?.firstDivergence;
    const git = openingSource(investigation);
    const confirmed = confirmedHypotheses(investigation).map(({ statement }) => shorten(statement, 300));
    const leading = confirmed.length === 0 ? hypotheses.find(({ status }) => status === 'open') : undefined;
    return {
      Symptom: shorten(symptom, 400),
      Reference: diagnosis && `${diagnosis.reference.name} (${diagnosis.reference.runtime})`,
      'First divergence': first && `${first.atOrBefore ? 'at or before ' : ''}${place(first)}`,
      Source: git && describeSource(git),
      Loop: loop && shorten(describeLoop(loop), 200),
      'Last run': lastRun && describeEvidence(lastRun),
      ...Object.fromEntries(
        confirmed.map((statement, index) => [
          `Confirmed cause${confirmed.length > 1 ? ` ${index + 1}` : ''}`,
          statement,
        ]),
      ),
      'Leading hypothesis': leading && shorten(leading.statement, 300),
      'Seen before': insights[0] && shorten(`${insights[0].date}: ${insights[0].cause} Fix: ${insights[0].fix}`, 300),
    };
  });
</script>

<Panel title="What is known"><Facts {facts} verbatim /></Panel>
