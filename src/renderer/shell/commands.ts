import { navigate } from './navigation.svelte.ts';
import { openPane, palette, sideBarOpen, togglePane } from './layout.svelte.ts';
import { runningJobs } from './job.svelte.ts';
import { machine } from './machine.svelte.ts';
import { registry, type PaletteCommand } from './registry.ts';
import { themeChoice } from './theme.svelte.ts';
import { notifyError } from './toasts.svelte.ts';

const IS_MAC = navigator.userAgent.includes('Macintosh');

const SHELL_COMMANDS: PaletteCommand[] = [
  { id: 'shell.palette', title: 'Show all commands', shortcut: 'Mod+K', run: () => (palette.open = !palette.open) },
  {
    id: 'shell.sideBar',
    title: 'Toggle the side bar',
    shortcut: 'Mod+B',
    run: () => (sideBarOpen.value = !sideBarOpen.value),
  },
  {
    id: 'shell.pane',
    title: 'Toggle the bottom pane',
    shortcut: 'Mod+J',
    run: () => togglePane(openPane.value || (registry.panes[0]?.id ?? '')),
  },
  { id: 'shell.doctor', title: 'Doctor: show what is installed', run: () => (machine.isShown = true) },
  { id: 'shell.cancel', title: 'Cancel running work', run: () => runningJobs.forEach((job) => job.cancel()) },
  { id: 'shell.theme.system', title: 'Theme: follow the system', run: () => (themeChoice.value = 'system') },
  { id: 'shell.theme.light', title: 'Theme: light', run: () => (themeChoice.value = 'light') },
  { id: 'shell.theme.dark', title: 'Theme: dark', run: () => (themeChoice.value = 'dark') },
];

export function allCommands(): PaletteCommand[] {
  const goTo = registry.views
    .filter((view) => view.order !== undefined)
    .map(({ id, title, icon }, index) => ({
      id: `go.${id}`,
      title: `Go to ${title}`,
      icon,
      shortcut: `Mod+${index + 1}`,
      run: () => navigate(id),
    }));
  return [...registry.commands, ...goTo, ...SHELL_COMMANDS];
}

export function findCommand(id: string): PaletteCommand | undefined {
  return allCommands().find((command) => command.id === id);
}

export async function runCommand(id: string): Promise<void> {
  try {
    await findCommand(id)?.run();
  } catch (error) {
    notifyError(error);
  }
}

export function matchesShortcut(event: KeyboardEvent, shortcut: string): boolean {
  const parts = shortcut.split('+');
  const key = parts[parts.length - 1];
  const mod = parts.includes('Mod');
  return (
    (event.key.toLowerCase() === key.toLowerCase() || event.code === `Digit${key}`) &&
    event.metaKey === (mod && IS_MAC) &&
    event.ctrlKey === ((mod && !IS_MAC) || parts.includes('Ctrl')) &&
    event.shiftKey === parts.includes('Shift') &&
    event.altKey === parts.includes('Alt')
  );
}

export function shortcutLabel(shortcut: string): string {
  if (!IS_MAC) return shortcut.replace('Mod', 'Ctrl');
  const symbols: Record<string, string> = { Mod: '⌘', Ctrl: '⌃', Shift: '⇧', Alt: '⌥', Enter: '↩' };
  return shortcut.replace(/(\w+)\+?/g, (_, part: string) => symbols[part] ?? part);
}
