<script lang="ts">
  import type { Terminal } from '@xterm/xterm';
  import { showLoopOutputIn } from './loop-output.ts';
  import Screen from './Screen.svelte';
  import { writeInSlices } from './write-in-slices.ts';

  function connect(terminal: Terminal): () => void {
    // Nothing is typed here, so Tab moves on.
    terminal.attachCustomKeyEventHandler((event) => event.key !== 'Tab');
    return showLoopOutputIn((text) => writeInSlices(terminal, text));
  }
</script>

<Screen options={{ convertEol: true, disableStdin: true, cursorInactiveStyle: 'none' }} {connect} />
