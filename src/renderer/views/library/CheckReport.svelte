<script lang="ts">
  import type { Snippet } from 'svelte';
  import type { CheckResult } from '../../../core/integrity/check-result.ts';
  import { errorsIn } from '../../../core/integrity/finding.ts';
  import { describeContents, describeHashes, describeWorstError } from '../../../core/integrity/summaries.ts';
  import { count } from '../../../core/wording.ts';
  import Facts from '../../components/Facts.svelte';
  import FindingList from '../../components/FindingList.svelte';
  import Notice from '../../components/Notice.svelte';
  import Panel from '../../components/Panel.svelte';
  import { toneOf } from '../../components/tone.ts';
  import Conditions from './Conditions.svelte';
  import ShardMap from './ShardMap.svelte';
  import TensorTable from './TensorTable.svelte';

  const { result, actions }: { result: CheckResult; actions?: Snippet } = $props();

  const errors = $derived(errorsIn(result.findings).length);
  const title = $derived.by(() => {
    if (errors > 0) return `Damaged: ${count(errors, 'error')}`;
    return result.against ? `Intact against ${result.against.name}` : 'Intact';
  });
</script>

<Notice prominent role="status" tone={toneOf(result.verdict)} {title} {actions}>
  {describeContents(result)}{result.isLooseShard ? '. The rest of its model was not checked.' : ''}
</Notice>
<FindingList findings={result.findings} />
{#if result.shards.length > 0}<ShardMap shards={result.shards} />{/if}
<Panel title="What was checked">
  <Conditions status={result.conversion} />
  <Facts
    facts={{
      Hashes: describeHashes(result),
      Source: result.against ? `${result.against.name}: ${describeWorstError(result.tensors)}` : 'not compared',
      Skipped: result.skipped.join(' '),
    }}
  />
</Panel>
{#if result.tensors.length > 0}<TensorTable tensors={result.tensors} findings={result.findings} />{/if}
