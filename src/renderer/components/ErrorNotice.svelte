<!-- @component Anything thrown, or an `ErrorInfo`. Shows nothing for null. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import { describeError, type ErrorInfo } from '../../core/errors.ts';
  import { inWindowWords } from '../../core/flag-words.ts';
  import Notice from './Notice.svelte';

  const { error, title, actions }: { error: unknown; title?: string; actions?: Snippet } = $props();

  const isInfo = $derived(typeof error === 'object' && !(error instanceof Error));
  const info = $derived(isInfo ? (error as ErrorInfo | null) : describeError(error));
</script>

{#if error && info}
  <Notice tone="bad" role="alert" {title} {actions}>
    <p>{inWindowWords(info.message)}</p>
    {#if info.details?.stack}
      <details>
        <summary>This is a fault in Faultline. Details for a bug report</summary>
        <pre>{info.details.stack}</pre>
      </details>
    {/if}
  </Notice>
{/if}

<style>
  p {
    white-space: pre-wrap;
  }
</style>
