<script lang="ts">
  import type { Investigation } from '../../../core/investigation/investigation.ts';
  import { formatByEnding, REPORT_FORMATS, type ReportFormat } from '../../../core/document/document.ts';
  import Button from '../../components/Button.svelte';
  import CopyButton from '../../components/CopyButton.svelte';
  import Dialog from '../../components/Dialog.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import FileSaver from '../../components/FileSaver.svelte';
  import ScrollArea from '../../components/ScrollArea.svelte';
  import Tabs from '../../components/Tabs.svelte';
  import CodeEditor from '../../editor/CodeEditor.svelte';
  import { api } from '../../host/api.ts';
  import { Job } from '../../shell/job.svelte.ts';
  import { pickPath } from '../../shell/pick-path.svelte.ts';
  import { Live } from '../../host/live-history.svelte.ts';
  import Blocks from '../../components/Blocks.svelte';

  const { investigation, onclose }: { investigation: Investigation; onclose: () => void } = $props();

  const FORMATS: { id: ReportFormat; title: string }[] = [
    { id: 'markdown', title: 'Markdown' },
    { id: 'html', title: 'HTML' },
    { id: 'pdf', title: 'PDF' },
    { id: 'json', title: 'JSON' },
    { id: 'bundle', title: 'Bundle' },
  ];

  let format = $state<ReportFormat>('markdown');
  let saver = $state<FileSaver>();
  const job = new Job();
  const preview = new Live(async (shown = format) => ({
    shown,
    ...(await api.investigations.previewReport(investigation.id, shown)),
  }));

  async function save(): Promise<void> {
    const ending = REPORT_FORMATS[format];
    const defaultPath = `investigation-${investigation.id}${ending}`;
    const path = await pickPath({ title: 'Export the report', kind: 'save', defaultPath });
    if (path) await saver?.save(formatByEnding(path) ? path : path + ending);
  }
</script>

<Dialog title="Report" width={900} {onclose}>
  <Tabs label="Format" tabs={FORMATS} bind:selected={format} />
  <ErrorNotice error={preview.error} />
  <div class="preview">
    {#if preview.value?.shown === 'json' || preview.value?.shown === 'bundle'}
      <CodeEditor label="Preview" readonly value={preview.value.text} />
    {:else if preview.value}
      {const { shown, text, document } = $derived(preview.value)}
      <ScrollArea label="Preview">
        {#if shown === 'markdown'}
          <pre>{text}</pre>
        {:else}
          <h2 class="title">{document.title}</h2>
          <p class="muted">{document.subtitle}</p>
          {#each document.sections as section (section.title)}
            <h2 class="title">{section.title}</h2>
            <Blocks blocks={section.blocks} />
          {/each}
        {/if}
      </ScrollArea>
    {/if}
  </div>
  <FileSaver
    {job}
    write={async (target, task) => (await api.investigations.exportReport(investigation.id, format, target, task)).path}
    bind:this={saver}
  />
  {#snippet actions()}
    <span class="grow muted small">
      The file holds what is shown here: secrets are redacted, and home paths shortened.{format === 'bundle'
        ? ' A bundle also holds the traces.'
        : ''}
    </span>
    {#if preview.value?.shown === 'markdown'}<CopyButton label="Copy the Markdown" text={preview.value.text} />{/if}
    <Button variant="primary" disabled={job.running} onclick={save}>Export</Button>
  {/snippet}
</Dialog>

<style>
  .preview {
    flex: none;
    height: 52vh;
    overflow: hidden;
    border: 1px solid var(--border);
    border-radius: var(--radius);
  }

  pre {
    padding: 0;
    border: 0;
    background: none;
  }

  .title {
    margin-top: var(--space-2);
    font-size: var(--text-large);
    overflow-wrap: anywhere;
  }
</style>
