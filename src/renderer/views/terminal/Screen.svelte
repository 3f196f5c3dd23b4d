<!-- @component An xterm that fills its parent and follows the theme. -->
<script lang="ts">
  import { FitAddon } from '@xterm/addon-fit';
  import { Terminal, type ITerminalOptions } from '@xterm/xterm';
  import '@xterm/xterm/css/xterm.css';
  import { untrack } from 'svelte';
  import { monospaceFont, tokenColor } from '../../shell/theme.svelte.ts';

  interface Props {
    options?: ITerminalOptions;
    /** Returns its own clean-up. */
    connect: (terminal: Terminal) => () => void;
  }

  const { options, connect }: Props = $props();

  const SCROLLBACK_LINES = 100_000;
  const terminal = new Terminal({
    fontFamily: monospaceFont(),
    fontSize: 12,
    scrollback: SCROLLBACK_LINES,
    minimumContrastRatio: 4.5,
  });

  function attach(element: HTMLElement): () => void {
    const fit = new FitAddon();
    terminal.options = { ...untrack(() => options) };
    terminal.loadAddon(fit);
    terminal.open(element);
    fit.fit();
    // A hidden pane has no size, and fitting to that would rewrap every line.
    const observer = new ResizeObserver(() => element.clientHeight > 0 && fit.fit());
    observer.observe(element);
    const disconnect = untrack(() => connect(terminal));
    return () => {
      observer.disconnect();
      disconnect();
      terminal.dispose();
    };
  }

  $effect(() => {
    const [background, foreground] = [tokenColor('--surface'), tokenColor('--text')];
    terminal.options.theme = {
      background,
      foreground,
      cursor: foreground,
      selectionBackground: tokenColor('--border-strong'),
    };
  });
</script>

<div class="frame"><div class="screen" {@attach attach}></div></div>

<style>
  .frame {
    height: 100%;
    padding: var(--space-2) 0 var(--space-1) var(--space-4);
    overflow: hidden;
  }

  .screen {
    height: 100%;
  }

  .screen :global(.xterm-viewport) {
    background: var(--surface);
  }
</style>
