import { toHex } from '../../core/hex.ts';
import { Remembered } from './remembered.svelte.ts';

export const themeChoice = new Remembered<'system' | 'light' | 'dark'>('theme', 'system');

// After the start only the event is read: Chromium sends none for a change that a read of `matches` has already seen.
const darkQuery = matchMedia('(prefers-color-scheme: dark)');
let systemIsDark = $state(darkQuery.matches);
darkQuery.addEventListener('change', ({ matches }) => (systemIsDark = matches));

/** Reactive. */
export function currentTheme(): 'light' | 'dark' {
  if (themeChoice.value !== 'system') return themeChoice.value;
  return systemIsDark ? 'dark' : 'light';
}

/** A colour token's red, green and blue, for what CSS cannot reach. Reactive: it follows the theme. */
export function tokenChannels(token: `--${string}`): number[] {
  const probe = document.body.appendChild(document.createElement('span'));
  probe.style.colorScheme = currentTheme();
  probe.style.color = `var(${token})`;
  const channels = getComputedStyle(probe).color.match(/\d+/g) ?? [];
  probe.remove();
  return channels.slice(0, 3).map(Number);
}

/** The same as `#rrggbb`, for Monaco and xterm. */
export function tokenColor(token: `--${string}`): string {
  return `#${toHex(tokenChannels(token))}`;
}

export function monospaceFont(): string {
  return getComputedStyle(document.documentElement).getPropertyValue('--font-mono');
}
