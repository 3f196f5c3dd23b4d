<script lang="ts">
  import type { Hypothesis } from '../../../../core/investigation/investigation.ts';
  import Badge from '../../../components/Badge.svelte';

  const { hypothesis }: { hypothesis: Hypothesis } = $props();

  const TONES = { open: 'neutral', confirmed: 'good', refuted: 'bad' } as const;
</script>

<div class="grow">
  <p>
    <strong>{hypothesis.number}.</strong>
    <Badge tone={TONES[hypothesis.status]}>{hypothesis.status}</Badge>
    {hypothesis.statement}
  </p>
  <p class="muted">Prediction: {hypothesis.prediction}</p>
</div>
