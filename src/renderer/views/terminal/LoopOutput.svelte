<script lang="ts">
  import type { Terminal } from '@xterm/xterm';
  import { showLoopOutputIn } from './loop-output.ts';
  import Screen from './Screen.svelte';

  function connect(terminal: Terminal): () => void {
    // Nothing is typed here, so Tab moves on.
    terminal.attachCustomKeyEventHandler((event) => event.key !== 'Tab');
    return showLoopOutputIn((text) => new Promise((shown) => terminal.write(text, shown)));
  }
</script>

<Screen options={{ convertEol: true, disableStdin: true, cursorInactiveStyle: 'none' }} {connect} />
