<!-- @component The diagnosis's progress or error, with a button where it needs a Python or the user's consent. -->
<script lang="ts">
  import { pythonOfferIn } from '../../../core/api/python.ts';
  import { formatBytes } from '../../../core/wording.ts';
  import Button from '../../components/Button.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import Notice from '../../components/Notice.svelte';
  import { setUpPythonAndDiagnose } from './python-setup.ts';
  import { diagnose, diagnosisJob, session } from './session.svelte.ts';

  const offer = $derived(pythonOfferIn(diagnosisJob.error));
  const attempt = $derived(session.lastAttempt);
</script>

{#if offer && attempt && diagnosisJob.error}
  {const { message } = $derived(diagnosisJob.error)}
  <!-- The last line offers a command, which the button stands for. -->
  <ErrorNotice error={{ ...diagnosisJob.error, message: message.replace(/\n.*$/, '') }}>
    {#snippet actions()}
      <Button onclick={() => setUpPythonAndDiagnose({ torch: offer.torch, attempt })}>
        Set up Python ({formatBytes(offer.diskBytes)})
      </Button>
    {/snippet}
  </ErrorNotice>
{:else if diagnosisJob.error?.code === 'needs-consent' && attempt}
  <Notice tone="warn" role="alert" title="Contact another machine?">
    {diagnosisJob.error.details.question}
    {#snippet actions()}
      <Button onclick={() => diagnose({ ...attempt, request: { ...attempt.request, allowRemote: true } })}>
        Send the requests
      </Button>
    {/snippet}
  </Notice>
{:else}
  <JobStatus job={diagnosisJob} />
  {#if diagnosisJob.running && diagnosisJob.finding}
    <Notice tone="bad" role="status" title="Found so far">{diagnosisJob.finding}</Notice>
  {/if}
{/if}
