<!-- @component Fields and a button that perform one action on the investigation on screen. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import type { Action } from '../../../../core/investigation/actions.ts';
  import Button from '../../../components/Button.svelte';
  import { act, jobOf, onScreen } from '../work.svelte.ts';

  interface Props {
    label: string;
    action: () => Action;
    primary?: boolean;
    /** The fields and the button share a row. */
    inline?: boolean;
    ondone?: () => void;
    children?: Snippet;
  }

  const { label, action, primary = false, inline = false, ondone, children }: Props = $props();

  const id = $derived(onScreen.investigation?.id ?? '');
  // Not `disabled`, which would drop the keyboard's focus each time that it is pressed.
  const isBusy = $derived(jobOf(id).running);

  async function onsubmit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    if (!isBusy && (await act(id, label, action))) ondone?.();
  }
</script>

<form class={inline ? 'inline' : 'stack'} {onsubmit}>
  {@render children?.()}
  <div class={['submit', { isBusy }]}>
    <Button type="submit" variant={primary ? 'primary' : 'default'} aria-disabled={isBusy}>{label}</Button>
  </div>
</form>

<style>
  .inline {
    display: flex;
    flex-wrap: wrap;
    align-items: flex-end;
    gap: var(--space-2);
  }

  .inline > :global(:not(.submit, label)) {
    flex: 1 1 110px;
  }

  .inline > :global(label) {
    min-height: var(--control-height);
  }

  .isBusy {
    opacity: 0.55;
  }
</style>
