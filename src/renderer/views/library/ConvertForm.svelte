<script lang="ts">
  import { untrack } from 'svelte';
  import { TARGET_TYPES, type ConvertRequest, type TargetFormat } from '../../../core/convert/conversion.ts';
  import Button from '../../components/Button.svelte';
  import Field from '../../components/Field.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import ModelField from '../../components/ModelField.svelte';
  import Notice from '../../components/Notice.svelte';
  import Page from '../../components/Page.svelte';
  import Panel from '../../components/Panel.svelte';
  import PathField from '../../components/PathField.svelte';
  import { Draft } from '../../shell/draft.svelte.ts';
  import { navigate } from '../../shell/navigation.svelte.ts';
  import CleanButton from './CleanButton.svelte';
  import { conversion } from './conversion.svelte.ts';
  import ConvertReport from './ConvertReport.svelte';
  import { system } from '../../host/api.ts';
  import { baseName, joinPath } from '../../host/paths.ts';

  const { initial }: { initial: Partial<ConvertRequest> } = $props();

  const { job } = conversion;
  const start = untrack(() => {
    if (initial.source !== undefined && !job.running) conversion.dismiss();
    return conversion.request ?? initial;
  });
  const draft = new Draft(`convert.${untrack(() => JSON.stringify(initial))}`, {
    source: start.source ?? '',
    to: (start.to === 'rdrr' ? 'rdrr' : 'gguf') as TargetFormat,
    type: start.type ?? 'F16',
    out: start.out ?? '',
  }).value;
  const { source, to, type, out } = $derived(draft);

  const usualOut = $derived.by(() => {
    const name = baseName(source.trim());
    return name && joinPath(system.homeFolder, `${name}-${type}${to === 'gguf' ? '.gguf' : ''}`);
  });
  const request = $derived({ source: source.trim(), to, type, out: out.trim() || usualOut });
  const wasCancelled = $derived(!job.running && job.cancelling && !conversion.result);
  /** What stood at the output of the last attempt. */
  const obstacle = $derived(!job.running && job.error?.details.canOverwrite ? job.error : null);
  /** Leave to overwrite is given for one path, so the offer ends when the form names another. */
  const isSameOutput = $derived(conversion.request?.out === request.out && conversion.request.to === to);

  function onsubmit(event: SubmitEvent): void {
    event.preventDefault();
    void conversion.run(request);
  }
</script>

{#snippet recover()}
  <Button onclick={() => conversion.run({ ...request, overwrite: true })}>Overwrite</Button>
  {#if obstacle?.details.canClean}<CleanButton path={request.out} oncleaned={() => conversion.dismiss()} />{/if}
{/snippet}

<Page
  title="Convert"
  subtitle="The output counts as complete only once it has been read back and compared with its source."
>
  <Panel title="Safetensors to GGUF or RDRR">
    <form class="stack" {onsubmit}>
      <ModelField label="Source" required bind:value={draft.source} />
      <div class="columns">
        <Field label="Format">
          <select bind:value={draft.to} onchange={() => (draft.type = 'F16')}>
            <option value="gguf">GGUF, for llama.cpp</option>
            <option value="rdrr">RDRR, in shards</option>
          </select>
        </Field>
        <Field label="Type">
          <select bind:value={draft.type}>
            {#each TARGET_TYPES[to] as option (option)}<option>{option}</option>{/each}
          </select>
        </Field>
      </div>
      <PathField
        label="Output"
        kind="save"
        placeholder={usualOut}
        hint="A new {to === 'gguf' ? 'file' : 'folder'}. Left empty, it goes in your home folder."
        bind:value={draft.out}
      />
      <div><Button variant="primary" type="submit" disabled={job.running}>Convert</Button></div>
    </form>
  </Panel>

  {#if obstacle}
    {#if isSameOutput}
      <Notice tone="warn" role="alert" actions={recover}>{obstacle.details.problem}</Notice>
    {/if}
  {:else if wasCancelled}
    <Notice tone="warn" title="Cancelled" role="status">Nothing at the output was replaced.</Notice>
  {:else}
    <JobStatus {job} />
  {/if}
  {#if conversion.result}
    {const { id } = $derived(conversion.result)}
    <ConvertReport result={conversion.result}>
      {#snippet actions()}<Button onclick={() => navigate('library', { id })}>Open in the library</Button>{/snippet}
    </ConvertReport>
  {/if}
</Page>
