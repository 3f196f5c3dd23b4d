<!-- @component The chosen kernel in Monaco, with what the window's own WGSL compiler says of it. -->
<script lang="ts">
  import RotateCcw from '@lucide/svelte/icons/rotate-ccw';
  import { KERNEL_VARIANTS, OPERATIONS } from '../../../core/config/kernels.ts';
  import { describeError, type ErrorInfo } from '../../../core/errors.ts';
  import type { CompilerMessage } from '../../../core/gpu/pipelines.ts';
  import Badge from '../../components/Badge.svelte';
  import Button from '../../components/Button.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import Field from '../../components/Field.svelte';
  import Tabs from '../../components/Tabs.svelte';
  import CodeEditor from '../../editor/CodeEditor.svelte';
  import DiffEditor from '../../editor/DiffEditor.svelte';
  import { lab } from './lab.svelte.ts';

  const TYPING_PAUSE_MS = 300;
  const MESSAGES_SHOWN = 3;
  const TABS = [
    { id: 'kernel', title: 'Kernel' },
    { id: 'changes', title: 'Changes' },
    { id: 'declarations', title: 'Bindings and helpers' },
  ] as const;

  let tab = $state<(typeof TABS)[number]['id']>('kernel');
  /** Null while the compiler has not seen the latest text. */
  let messages = $state.raw<CompilerMessage[] | null>(null);
  let failure = $state.raw<ErrorInfo | null>(null);

  const hasErrors = $derived(messages?.some(({ severity }) => severity === 'error'));
  const markers = $derived((messages ?? []).map((message) => ({ ...message, length: message.length || undefined })));

  $effect(() => {
    const { operation, source } = lab;
    let isLatest = true;
    messages = null;
    const timer = setTimeout(async () => {
      try {
        const found = await lab.compile(operation, source);
        if (!isLatest) return;
        messages = found;
        failure = null;
      } catch (error) {
        if (isLatest) failure = describeError(error);
      }
    }, TYPING_PAUSE_MS);
    return () => {
      isLatest = false;
      clearTimeout(timer);
    };
  });
</script>

<div class="kernel">
  <div class="row choice">
    <Field label="Operation">
      <select bind:value={lab.operation}>
        {#each OPERATIONS as operation (operation)}<option>{operation}</option>{/each}
      </select>
    </Field>
    <Field label="Variant">
      <select bind:value={lab.variant}>
        {#each KERNEL_VARIANTS[lab.operation] as variant (variant)}<option>{variant}</option>{/each}
      </select>
    </Field>
    <span class="grow"></span>
    <Button
      variant="quiet"
      icon={RotateCcw}
      disabled={lab.source === lab.builtIn}
      onclick={() => (lab.source = lab.builtIn)}
    >
      Restore the built-in
    </Button>
  </div>

  <div class="tabs"><Tabs label="Source" tabs={TABS} bind:selected={tab} /></div>
  <!-- Each kernel has its own editor, so that undo never brings back another kernel's text. -->
  {#key lab.name}
    <div class="editor" hidden={tab !== 'kernel'}>
      <CodeEditor label="Kernel" language="wgsl" bind:value={lab.source} {markers} onsubmit={() => lab.test()} />
    </div>
  {/key}
  {#if tab === 'changes'}
    <div class="editor">
      <DiffEditor
        label="Changes from the built-in kernel"
        language="wgsl"
        original={lab.builtIn}
        modified={lab.source}
      />
    </div>
  {:else if tab === 'declarations'}
    <div class="editor">
      <CodeEditor label="Bindings and helpers" language="wgsl" readonly value={lab.declarations} />
    </div>
  {/if}

  <div class="compiler" role="status" aria-label="Compiler">
    {#if failure}
      <ErrorNotice error={failure} />
    {:else if messages === null}
      <Badge>Compiling…</Badge>
    {:else}
      <Badge tone={hasErrors ? 'bad' : 'good'}>{hasErrors ? 'Does not compile' : 'Compiles'}</Badge>
      <ul class="plain-list grow mono">
        {#each messages.slice(0, MESSAGES_SHOWN) as { line, column, message }, index (index)}
          <li>{line}:{column} {message}</li>
        {/each}
      </ul>
    {/if}
  </div>
</div>

<style>
  .kernel {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  .choice {
    align-items: end;
    padding: var(--space-3) var(--space-4) var(--space-2);
  }

  .tabs {
    padding: 0 var(--space-4);
  }

  .editor {
    flex: 1;
    min-height: 0;
  }

  .compiler {
    display: flex;
    align-items: start;
    gap: var(--space-2);
    padding: var(--space-2) var(--space-4);
    border-top: 1px solid var(--border);
  }
</style>
