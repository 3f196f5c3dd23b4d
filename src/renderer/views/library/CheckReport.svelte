<script lang="ts">
  import type { Snippet } from 'svelte';
  import { describeAbridging } from '../../../core/integrity/abridge.ts';
  import type { CheckResult } from '../../../core/integrity/check-result.ts';
  import {
    describeContents,
    describeHashes,
    describeWorstError,
    findingsBeyond,
  } from '../../../core/integrity/summaries.ts';
  import { checkSummary } from '../../../core/integrity/verdict.ts';
  import Facts from '../../components/Facts.svelte';
  import FindingList from '../../components/FindingList.svelte';
  import Notice from '../../components/Notice.svelte';
  import Panel from '../../components/Panel.svelte';
  import Prose from '../../components/Prose.svelte';
  import { toneOf } from '../../components/tone.ts';
  import Conditions from './Conditions.svelte';
  import ShardMap from './ShardMap.svelte';
  import TensorTable from './TensorTable.svelte';

  interface Props {
    result: CheckResult & { warnings?: string[] };
    /** Whether the files have changed since, so that the verdict no longer holds. */
    stale?: boolean;
    actions?: Snippet;
  }

  const { result, stale = false, actions }: Props = $props();

  const abridging = $derived(describeAbridging(result));
  const summary = $derived(checkSummary(result));
  const isConversion = $derived(result.conversion.report !== null || result.conversion.exited !== null);
  const title = $derived.by(() => {
    if (result.verdict === 'damaged') return 'Damaged';
    if (result.verdict === 'inconclusive') return 'Inconclusive';
    if (result.notGiven?.length) {
      return `Intact: ${result.shards.length} of ${result.shards.length + result.notGiven.length} shards`;
    }
    return result.against ? `Intact against ${result.against.name}` : 'Intact';
  });
</script>

<Notice
  prominent
  role="status"
  tone={stale ? 'neutral' : toneOf(result.verdict)}
  title={stale ? `Was: ${title}` : title}
  {actions}
>
  <Prose text={summary} />
</Notice>
{#each result.warnings ?? [] as warning (warning)}<Notice tone="warn"><Prose text={warning} /></Notice>{/each}
{#if abridging}<p class="muted">{abridging}</p>{/if}
<FindingList findings={findingsBeyond(summary, result.findings)} />
{#if result.shards.length > 0}<ShardMap shards={result.shards} />{/if}
<Panel title="What was checked">
  {#if isConversion}<Conditions status={result.conversion} />{/if}
  <Facts
    facts={{
      Contents: describeContents(result),
      Hashes: describeHashes(result),
      Source: result.against
        ? `${result.against.name}: ${describeWorstError(result.tensors, result.totals)}`
        : 'not compared',
      'Not checked': result.skipped.join(' '),
    }}
  />
</Panel>
{#if result.tensors.length > 0}<TensorTable tensors={result.tensors} findings={result.findings} />{/if}
