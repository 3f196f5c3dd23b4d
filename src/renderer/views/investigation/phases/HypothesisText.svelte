<script lang="ts">
  import type { RankedHypothesis } from '../../../../core/investigation/investigation.ts';
  import { variationBlocks } from '../../../../core/investigation/report/commands.ts';
  import Blocks from '../../../components/Blocks.svelte';
  import Badge from '../../../components/Badge.svelte';

  const { hypothesis }: { hypothesis: RankedHypothesis } = $props();

  const TONES = { open: 'neutral', confirmed: 'good', refuted: 'bad', replaced: 'neutral' } as const;
</script>

<div class="grow">
  <p>
    <strong>{hypothesis.number}.</strong>
    <Badge tone={TONES[hypothesis.status]}>{hypothesis.status}</Badge>
    {hypothesis.statement}
  </p>
  <p class="muted">Prediction: {hypothesis.prediction}</p>
  <Blocks blocks={variationBlocks(hypothesis.probe)} />
</div>
