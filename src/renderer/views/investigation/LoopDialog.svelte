<!-- @component Makes a typed command the loop of an investigation, or of a new one. -->
<script lang="ts">
  import Button from '../../components/Button.svelte';
  import Dialog from '../../components/Dialog.svelte';
  import Field from '../../components/Field.svelte';
  import PathField from '../../components/PathField.svelte';
  import { navigate } from '../../shell/navigation.svelte.ts';
  import { emptyDraft, loopFrom } from './forms/loop-draft.ts';
  import { act, investigate, jobOf, reportOpeningError } from './work.svelte.ts';

  const {
    investigation,
    folder,
    command,
    onclose,
  }: { investigation?: string; folder: string; command: string; onclose: () => void } = $props();

  // svelte-ignore state_referenced_locally
  const fields = $state({ ...emptyDraft(folder), command });
  const isBusy = $derived(investigation !== undefined && jobOf(investigation).running);

  function onsubmit(event: SubmitEvent): void {
    event.preventDefault();
    const loop = loopFrom(fields);
    if (investigation) {
      navigate('investigation', { id: investigation });
      void act(investigation, 'Running the loop', () => ({ type: 'set-loop', loop }));
    } else {
      void investigate(() => ({ loop })).then(reportOpeningError);
    }
    onclose();
  }
</script>

<Dialog title={investigation ? 'Make it the loop' : 'Investigate this command'} width={560} {onclose}>
  <form class="stack" {onsubmit}>
    <Field label="Command"><input class="mono" required spellcheck="false" bind:value={fields.command} /></Field>
    <PathField
      label="Folder"
      kind="folder"
      required
      hint="Change it if you have moved to another in the shell."
      bind:value={fields.folder}
    />
    <div><Button type="submit" variant="primary" disabled={isBusy}>Run it</Button></div>
  </form>
</Dialog>
