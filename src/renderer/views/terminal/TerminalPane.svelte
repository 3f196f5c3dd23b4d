<script lang="ts">
  import Repeat from '@lucide/svelte/icons/repeat';
  import { onMount } from 'svelte';
  import { isImported } from '../../../core/investigation/report/commands.ts';
  import Button from '../../components/Button.svelte';
  import { api, system } from '../../host/api.ts';
  import { shortcutLabel } from '../../shell/commands.ts';
  import { currentRoute } from '../../shell/navigation.svelte.ts';
  import LoopDialog from '../investigation/LoopDialog.svelte';
  import { onScreen } from '../investigation/work.svelte.ts';
  import Shell from './Shell.svelte';
  import { openShell, shells, type ShellPlace } from './shells.svelte.ts';

  let isMakingLoop = $state(false);

  const shown = $derived(shells.shown?.place);
  const lastCommand = $derived(shells.lastCommands[shells.shown?.terminal ?? '']);
  const here = $derived(
    onScreen.investigation && { investigation: onScreen.investigation.id, folder: onScreen.investigation.folder },
  );

  /** After a reload the pane is up before the view, so it reads the address's investigation itself. */
  async function firstPlace(): Promise<ShellPlace> {
    const { view, params } = currentRoute();
    const overview = view === 'investigation' ? await api.investigations.overview(params.id).catch(() => null) : null;
    // A prompt may run git, so a folder that a bundle named gets a shell only when the user asks for one there.
    if (!overview || isImported(overview.investigation)) return { folder: system.workingFolder };
    return { investigation: overview.investigation.id, folder: overview.investigation.folder };
  }

  onMount(() => {
    if (shells.open.length === 0) void firstPlace().then(openShell);
  });
</script>

<div class="pane">
  <div class="bar">
    <span class="grow muted small truncate">{shown?.folder} · {shortcutLabel('Mod+J')} leaves the terminal</span>
    {#if here && (here.investigation !== shown?.investigation || here.folder !== shown.folder)}
      <Button variant="quiet" onclick={() => openShell(here)}>Go to this investigation's shell</Button>
    {/if}
    <Button variant="quiet" icon={Repeat} disabled={!lastCommand} onclick={() => (isMakingLoop = true)}>
      {shown?.investigation ? 'Make the last command the loop' : 'Investigate the last command'}
    </Button>
  </div>
  {#each shells.open as shell (shell)}
    <div class="shell" data-takes-control-keys hidden={shell !== shells.shown}>
      <Shell {shell} oncommand={(command) => (shells.lastCommands[shell.terminal] = command)} />
    </div>
  {/each}
</div>

{#if isMakingLoop && shown}
  <LoopDialog {...shown} command={lastCommand} onclose={() => (isMakingLoop = false)} />
{/if}

<style>
  .pane {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  .bar {
    display: flex;
    align-items: center;
    gap: var(--space-2);
    padding: var(--space-1) var(--space-2) 0 var(--space-4);
  }

  .shell {
    flex: 1;
    min-height: 0;
  }
</style>
