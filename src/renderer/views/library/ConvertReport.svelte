<script lang="ts">
  import type { Snippet } from 'svelte';
  import type { ConvertResult } from '../../../core/convert/conversion.ts';
  import { describeWorstError } from '../../../core/integrity/summaries.ts';
  import { count, formatBytes } from '../../../core/wording.ts';
  import Facts from '../../components/Facts.svelte';
  import Notice from '../../components/Notice.svelte';
  import Panel from '../../components/Panel.svelte';
  import Conditions from './Conditions.svelte';
  import FindingList from '../../components/FindingList.svelte';
  import TensorTable from './TensorTable.svelte';

  const { result, actions }: { result: ConvertResult & { warnings?: string[] }; actions?: Snippet } = $props();

  const bytes = $derived(result.files.reduce((sum, { size }) => sum + size, 0));
</script>

<Notice prominent role="status" tone="good" title="Complete" {actions}>
  {result.format.toUpperCase()}
  {result.type}, {count(result.files.length, 'file')}, {formatBytes(bytes)}
</Notice>
{#each result.warnings ?? [] as warning (warning)}<Notice tone="warn">{warning}</Notice>{/each}
<FindingList findings={result.findings} />
<Panel title="Read back">
  <Conditions status={result.conversion} />
  <Facts
    facts={{
      Source: result.source,
      Output: result.out,
      Report: result.reportInfo.path,
      Weights: describeWorstError(result.tensors),
    }}
  />
</Panel>
<TensorTable tensors={result.tensors} findings={result.findings} />
