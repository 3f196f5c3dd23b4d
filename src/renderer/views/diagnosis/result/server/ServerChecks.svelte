<!-- @component Each question that was put to the server, and how it came out. -->
<script lang="ts">
  import { noiseInWords, sentInWords } from '../../../../../core/diagnosis/server/report/labels.ts';
  import type { ServerReport } from '../../../../../core/diagnosis/server/report/server-report.ts';
  import Badge from '../../../../components/Badge.svelte';
  import Facts from '../../../../components/Facts.svelte';
  import Panel from '../../../../components/Panel.svelte';
  import Prose from '../../../../components/Prose.svelte';

  const { report }: { report: ServerReport } = $props();

  const TONES = { match: 'good', diverged: 'bad', unclear: 'warn', skipped: 'neutral' } as const;
</script>

<Panel title="Checks" note="Errors are in nats.">
  <table>
    <tbody>
      {#each report.checks as { id, label, status, detail } (id)}
        <tr>
          <th scope="row">{label}</th>
          <td><Badge tone={TONES[status]}>{status}</Badge></td>
          <td><Prose text={detail} /></td>
        </tr>
      {/each}
    </tbody>
  </table>
  <Facts facts={{ Noise: noiseInWords(report), Sent: sentInWords(report) }} />
</Panel>

<style>
  th {
    padding-left: 0;
  }
</style>
