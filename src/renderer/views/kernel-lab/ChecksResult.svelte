<!-- @component How a kernel did on the cases of the `kernels` workload, failures first. -->
<script lang="ts">
  import type { KernelChecks } from '../../../core/gpu/checks/run-checks.ts';
  import Badge from '../../components/Badge.svelte';
  import { formatNumber } from '../../../core/wording.ts';
  import Notice from '../../components/Notice.svelte';
  import Panel from '../../components/Panel.svelte';

  /** `stale`: whether the kernel or its inputs have changed since. */
  const { result, stale }: { result: KernelChecks; stale: boolean } = $props();

  const TONES = { passed: 'good', failed: 'bad', skipped: 'warn' } as const;
  const checks = $derived(
    result.checks.toSorted((a, b) => Number(a.status === 'passed') - Number(b.status === 'passed')),
  );
</script>

{#if result.failed > 0}
  <Notice prominent role="status" tone="bad" title="It fails {result.failed} of {checks.length} checks" />
{:else}
  <Notice
    prominent
    role="status"
    tone={stale ? 'neutral' : 'good'}
    title="It passes {result.passed} of {checks.length} checks"
  />
{/if}

<Panel title="Checks" flush>
  <table>
    <thead><tr><th>Case</th><th class="number">Error</th><th>Result</th></tr></thead>
    <tbody>
      {#each checks as { name, dtype, error, status, problem }, index (index)}
        <tr>
          <td>
            {name} <span class="muted small">{dtype}</span>
            {#if problem}<p class="muted small">{problem}</p>{/if}
          </td>
          <td class="number">{error === null ? '' : formatNumber(error, 2)}</td>
          <td><Badge tone={TONES[status]}>{status}</Badge></td>
        </tr>
      {/each}
    </tbody>
  </table>
</Panel>
