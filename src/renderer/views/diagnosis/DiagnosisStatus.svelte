<!-- @component The diagnosis's progress or error, with a button where a Python of Faultline's own would mend it. -->
<script lang="ts">
  import { pythonOfferIn } from '../../../core/api/python.ts';
  import { formatBytes } from '../../../core/wording.ts';
  import Button from '../../components/Button.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import { setUpPythonAndDiagnose } from './python-setup.ts';
  import { diagnosisJob, session } from './session.svelte.ts';

  const offer = $derived(pythonOfferIn(diagnosisJob.error));
  const attempt = $derived(session.lastAttempt);
</script>

{#if offer && attempt}
  <ErrorNotice error={diagnosisJob.error}>
    {#snippet actions()}
      <Button onclick={() => setUpPythonAndDiagnose({ torch: offer.torch, attempt })}>
        Set up Python ({formatBytes(offer.diskBytes)})
      </Button>
    {/snippet}
  </ErrorNotice>
{:else}
  <JobStatus job={diagnosisJob} />
{/if}
