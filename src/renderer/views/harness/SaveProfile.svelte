<!-- @component Saves the runtime patch as a profile that extends the request's, and switches the request to it. -->
<script lang="ts">
  import { INTENTS, profileId, type Intent, type ProfileSummary } from '../../../core/config/profile.ts';
  import { describeError, type ErrorInfo } from '../../../core/errors.ts';
  import { list } from '../../../core/wording.ts';
  import Button from '../../components/Button.svelte';
  import Dialog from '../../components/Dialog.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import Field from '../../components/Field.svelte';
  import { api } from '../../host/api.ts';
  import { notify } from '../../shell/toasts.svelte.ts';
  import { prettyJson } from '../../components/text.ts';
  import { draft } from './draft.svelte.ts';

  interface Props {
    profiles: ProfileSummary[];
    onsaved: () => Promise<void>;
    onclose: () => void;
  }

  const { profiles, onsaved, onclose }: Props = $props();
  const formId = $props.id();
  const inherited = (): Intent[] => profiles.find(({ id }) => id === draft.profile)?.intents ?? [...INTENTS];

  const ownName = (): string =>
    profiles.some(({ id, builtIn }) => !builtIn && id === draft.profile)
      ? draft.profile.replace(/^profiles\//, '')
      : '';

  let name = $state(ownName());
  let description = $state('');
  let intents = $state(inherited());
  let error = $state.raw<ErrorInfo | null>(null);
  const overwrite = $derived(profiles.some(({ id, builtIn }) => !builtIn && id === profileId(name)));
  const isUpdate = $derived(overwrite && profileId(name) === profileId(draft.profile));

  async function save(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    try {
      const runtime = draft.input().runtimeConfig as Record<string, unknown>;
      const file = { description, extends: draft.profile, intents: [...intents], runtime };
      const id = await api.harness.saveProfile(name, file, { overwrite });
      await onsaved();
      draft.profile = id;
      draft.patch.value = prettyJson({});
      const served = profiles.find((profile) => profile.id === id)?.intents ?? intents;
      notify(`Saved ${id}, which serves ${list(served)}. The request now uses it.`);
      onclose();
    } catch (thrown) {
      error = describeError(thrown);
    }
  }
</script>

<Dialog title="Save the patch as a profile" {onclose}>
  <form id={formId} class="stack" onsubmit={save}>
    <Field
      label="Name"
      hint={isUpdate
        ? `The patch is added to ${draft.profile}.`
        : `It is saved as ${profileId(name || 'NAME')}, and extends ${draft.profile}.`}
    >
      <input required spellcheck="false" bind:value={name} />
    </Field>
    <Field label="Description"><input bind:value={description} /></Field>
    <div class="row" role="group" aria-label="Commands that it serves">
      <span class="muted">Serves</span>
      {#each INTENTS as intent (intent)}
        <label><input type="checkbox" value={intent} bind:group={intents} />{intent}</label>
      {/each}
    </div>
    <ErrorNotice {error} />
  </form>
  {#snippet actions()}
    <Button onclick={onclose}>Cancel</Button>
    <Button type="submit" form={formId} variant="primary" disabled={intents.length === 0}>
      {#if isUpdate}Update{:else if overwrite}Replace{:else}Save{/if}
    </Button>
  {/snippet}
</Dialog>
