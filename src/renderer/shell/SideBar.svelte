<script lang="ts">
  import Search from '@lucide/svelte/icons/search';
  import SideBarItem from '../components/SideBarItem.svelte';
  import { runCommand, shortcutLabel } from './commands.ts';
  import icon from './icon.svg';
  import { currentRoute } from './navigation.svelte.ts';
  import { registry } from './registry.ts';
  import SideBarSection from './SideBarSection.svelte';

  const views = registry.views.filter((view) => view.order !== undefined);
</script>

<aside aria-label="Side bar">
  <div class="brand"><img src={icon} alt="" width="22" height="22" />Faultline</div>
  <button class="search" onclick={() => runCommand('shell.palette')}>
    <Search size={14} /><span class="grow">Commands</span><kbd>{shortcutLabel('Mod+K')}</kbd>
  </button>
  <nav aria-label="Views">
    {#each views as view (view.id)}
      <SideBarItem
        label={view.title}
        icon={view.icon}
        route={{ view: view.id }}
        current={currentRoute().view === view.id}
      />
    {/each}
  </nav>
  <div class="sections">
    {#each registry.sections as section (section.id)}<SideBarSection {section} />{/each}
  </div>
</aside>

<style>
  aside {
    display: flex;
    flex-direction: column;
    height: 100%;
    background: var(--surface-sunken);
  }

  .brand {
    display: flex;
    align-items: center;
    gap: var(--space-2);
    padding: var(--space-3) var(--space-3);
    font-size: 14px;
    font-weight: 600;
    letter-spacing: -0.01em;
  }

  .search {
    display: flex;
    flex: none;
    align-items: center;
    gap: var(--space-2);
    height: var(--control-height);
    margin: 0 var(--space-2);
    padding: 0 var(--space-1) 0 var(--space-2);
    border: 1px solid var(--border);
    border-radius: var(--radius);
    background: var(--surface-raised);
    color: var(--text-muted);
  }

  .search:hover {
    border-color: var(--border-strong);
  }

  nav {
    padding: var(--space-2);
  }

  .sections {
    flex: 1;
    overflow-y: auto;
    border-top: 1px solid var(--border);
    padding: var(--space-1) var(--space-2) var(--space-2);
    scrollbar-width: thin;
  }
</style>
