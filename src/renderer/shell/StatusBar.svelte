<script lang="ts">
  import Cpu from '@lucide/svelte/icons/cpu';
  import Gpu from '@lucide/svelte/icons/gpu';
  import Package from '@lucide/svelte/icons/package';
  import Moon from '@lucide/svelte/icons/moon';
  import PanelBottom from '@lucide/svelte/icons/panel-bottom';
  import Sun from '@lucide/svelte/icons/sun';
  import SunMoon from '@lucide/svelte/icons/sun-moon';
  import X from '@lucide/svelte/icons/x';
  import { onMount } from 'svelte';
  import Spinner from '../components/Spinner.svelte';
  import { api, system } from '../host/api.ts';
  import { runningJobs } from './job.svelte.ts';
  import { openPane, togglePane } from './layout.svelte.ts';
  import { machine } from './machine.svelte.ts';
  import { registry } from './registry.ts';
  import { themeChoice } from './theme.svelte.ts';
  import { windowAdapter } from './window-adapter.ts';

  const THEMES = {
    system: { icon: SunMoon, next: 'light' },
    light: { icon: Sun, next: 'dark' },
    dark: { icon: Moon, next: 'system' },
  } as const;

  /** Looking starts each Python once, which the window's start should not wait on. */
  const LOOK_AFTER_MS = 1500;

  const found = $derived(machine.dependencies?.filter(({ status }) => status !== 'missing').map(({ title }) => title));
  const theme = $derived(THEMES[themeChoice.value]);
  const newest = $derived([...runningJobs].at(-1));

  onMount(() => void setTimeout(() => machine.lookOnce(), LOOK_AFTER_MS));
  $effect(() => {
    if (system.host === 'electron') void api.system.showProgress(newest ? (newest.share ?? 'busy') : null);
  });
</script>

<footer>
  {#await windowAdapter then adapter}
    <span class="item">
      {#if adapter}
        <Gpu size={14} />WebGPU: {adapter.name}
        {#if adapter.isSoftware}<span class="warning" title="It runs on the CPU: results hold, timings do not.">
            software adapter
          </span>{/if}
      {:else}
        <Cpu size={14} /><span class="warning">No WebGPU adapter: models run on the CPU</span>
      {/if}
    </span>
  {/await}
  <button
    class="item found"
    title="What is installed, and how to get the rest"
    onclick={() => (machine.isShown = true)}
  >
    <Package size={14} />
    <span class="truncate">
      {found ? `Found: ${found.join(', ') || 'no runtime, no Python'}` : 'Looking for runtimes…'}
    </span>
  </button>
  <span class="jobs grow">
    {#each runningJobs as job (job)}
      <span class="item">
        <Spinner size={12} />
        <span class="truncate">{job.title}{job.share === undefined ? '' : ` ${Math.floor(100 * job.share)}%`}</span>
        <button aria-label="Cancel: {job.title}" title="Cancel" onclick={() => job.cancel()}><X size={14} /></button>
      </span>
    {/each}
  </span>
  {#each registry.panes as pane (pane.id)}
    <button class="item" aria-pressed={openPane.value === pane.id} onclick={() => togglePane(pane.id)}>
      <PanelBottom size={14} />{pane.title}
    </button>
  {/each}
  <button class="item" onclick={() => (themeChoice.value = theme.next)}>
    <theme.icon size={14} />Theme: {themeChoice.value}
  </button>
  <span class="item">v{system.version}</span>
</footer>

<style>
  footer {
    display: flex;
    flex: none;
    height: 26px;
    padding: 0 var(--space-1);
    border-top: 1px solid var(--border);
    background: var(--surface-sunken);
    color: var(--text-muted);
    font-size: var(--text-small);
    font-variant-numeric: tabular-nums;
    white-space: nowrap;
  }

  .jobs,
  button {
    display: flex;
    outline-offset: -2px;
  }

  .item {
    display: flex;
    align-items: center;
    gap: 6px;
    min-width: 0;
    padding: 0 var(--space-2);
  }

  /* Where the bar is short, the list gives way first, and running work keeps its room. */
  footer > .item:not(.found) {
    flex: none;
  }

  .found {
    flex-shrink: 100;
    min-width: 30px;
  }

  .jobs {
    flex-basis: auto;
  }

  button:hover {
    background: var(--surface-hover);
    color: var(--text);
  }

  .warning {
    padding: 0 6px;
    border-radius: 4px;
    background: var(--warn-tint);
    color: var(--warn);
  }
</style>
