<script lang="ts">
  import ErrorNotice from '../components/ErrorNotice.svelte';
  import SplitPane from '../components/SplitPane.svelte';
  import { connectionLost, onHostEvent } from '../host/api.ts';
  import BottomPane from './BottomPane.svelte';
  import CommandPalette from './CommandPalette.svelte';
  import { allCommands, matchesShortcut, runCommand } from './commands.ts';
  import { openPane, palette, sideBarOpen } from './layout.svelte.ts';
  import { machine } from './machine.svelte.ts';
  import MachineDialog from './MachineDialog.svelte';
  import PathBrowser from './PathBrowser.svelte';
  import { pathPicker } from './pick-path.svelte.ts';
  import { askBeforeLosingWork } from './reload.ts';
  import SideBar from './SideBar.svelte';
  import StatusBar from './StatusBar.svelte';
  import { currentTheme } from './theme.svelte.ts';
  import { notify } from './toasts.svelte.ts';
  import Toasts from './Toasts.svelte';
  import ViewOutlet from './ViewOutlet.svelte';

  $effect(() => onHostEvent('command', runCommand));
  $effect(() =>
    onHostEvent('gpuRestarted', () =>
      notify('The GPU process stopped and was restarted. Run again what it cut short.', 'warn'),
    ),
  );
  $effect(() => void (document.documentElement.dataset.theme = currentTheme()));

  /** Ctrl and a letter mean something to a shell: Ctrl+K cuts the line, and Ctrl+B is tmux's. */
  function isForShell({ target, ctrlKey, shiftKey, key }: KeyboardEvent): boolean {
    const isControlKey = ctrlKey && !shiftKey && /^[a-z]$/i.test(key);
    return isControlKey && target instanceof Element && target.closest('[data-takes-control-keys]') !== null;
  }

  /** Heard on the way down, so that shortcuts also work from inside the editor and the terminal. */
  function runShortcut(event: KeyboardEvent): void {
    const command = allCommands().find(({ shortcut }) => shortcut && matchesShortcut(event, shortcut));
    if (!command || (isForShell(event) && command.id !== 'shell.pane')) return;
    event.preventDefault();
    event.stopPropagation();
    void runCommand(command.id);
  }
</script>

<!-- A file dropped beside a drop zone must not replace the page. -->
<svelte:window
  onbeforeunload={askBeforeLosingWork}
  onkeydowncapture={runShortcut}
  ondragover={(event) => event.preventDefault()}
  ondrop={(event) => event.dataTransfer?.files.length && event.preventDefault()}
/>

<div class="workbench">
  {#await connectionLost then error}
    <div class="lost"><ErrorNotice {error} /></div>
  {/await}
  <SplitPane id="sideBar" label="Side bar" side="left" initial={248} topLevel open={sideBarOpen.value}>
    {#snippet pane()}<SideBar />{/snippet}
    <SplitPane
      id="pane"
      label="Bottom pane"
      side="bottom"
      initial={260}
      min={120}
      topLevel
      open={openPane.value !== ''}
    >
      {#snippet pane()}<BottomPane />{/snippet}
      <ViewOutlet />
    </SplitPane>
  </SplitPane>
  <StatusBar />
</div>

{#if palette.open}<CommandPalette />{/if}
{#if machine.isShown}<MachineDialog />{/if}
{#if pathPicker.request}<PathBrowser request={pathPicker.request} />{/if}
<Toasts />

<style>
  .workbench {
    display: flex;
    flex-direction: column;
    height: 100%;
  }

  .lost {
    padding: var(--space-2);
    border-bottom: 1px solid var(--border);
  }
</style>
