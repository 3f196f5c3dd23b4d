<script lang="ts">
  import { describeRate } from '../../../../core/investigation/loops/failure-rate.ts';
  import { describeRating, type LoopResult } from '../../../../core/investigation/loops/loop-result.ts';
  import { code, headed } from '../../../../core/document/document.ts';
  import { excerpt } from '../../../../core/plain-text.ts';
  import Badge from '../../../components/Badge.svelte';
  import { toneOf, type Tone } from '../../../components/tone.ts';
  import Blocks from '../../../components/Blocks.svelte';

  const { result, rated = false }: { result: LoopResult; rated?: boolean } = $props();

  const ANSWER_TONES: Record<string, Tone> = { yes: 'good', no: 'warn' };
</script>

<p>
  <Badge tone={toneOf(result.verdict)}>{result.verdict}</Badge>
  {describeRate(result)}, {result.durationMs} ms a run
</p>
{#if rated}
  <div class="row">
    {#each describeRating(result.rating) as [question, answer] (question)}
      <Badge tone={ANSWER_TONES[answer] ?? 'neutral'}>{question}: {answer}</Badge>
    {/each}
  </div>
{/if}
<Blocks
  blocks={[
    ...code(excerpt(result.output, 24)),
    ...headed('Failing input', code(excerpt(result.failingInput ?? '', 24))),
  ]}
/>
