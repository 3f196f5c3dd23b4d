<script lang="ts">
  import type { Terminal } from '@xterm/xterm';
  import { describeError } from '../../../core/errors.ts';
  import { newId } from '../../../core/history/run.ts';
  import { api } from '../../host/api.ts';
  import { watchCommands } from './last-command.ts';
  import Screen from './Screen.svelte';
  import type { ShellPlace } from './shells.svelte.ts';
  import { writeInSlices } from './write-in-slices.ts';

  const { place, oncommand }: { place: ShellPlace; oncommand: (command: string) => void } = $props();

  function connect(screen: Terminal): () => void {
    const terminal = newId();
    const closed = new AbortController();
    const onOutput = (text: string): Promise<void> => writeInSlices(screen, text);
    let isRunning = false;

    async function start(): Promise<void> {
      isRunning = true;
      const request = { terminal, investigation: place.investigation, columns: screen.cols, rows: screen.rows };
      const ending = await api.terminal.run(request, { signal: closed.signal, onOutput }).then(
        (code) => `The shell exited with code ${code}.`,
        (error) => describeError(error).message.replace(/\p{Cc}/gu, ' '),
      );
      isRunning = false;
      if (!closed.signal.aborted) screen.write(`\r\n${ending} Press Enter for a new one.\r\n`);
    }

    // A lost connection is reported by the window itself.
    const ignore = (): void => {};
    watchCommands(screen, (command) => isRunning && oncommand(command));
    screen.onData(
      (input) => void (isRunning ? api.terminal.write(terminal, input).catch(ignore) : input === '\r' && start()),
    );
    screen.onResize(({ cols, rows }) => void api.terminal.resize(terminal, cols, rows).catch(ignore));
    screen.focus();
    void start();
    return () => closed.abort();
  }
</script>

<Screen {connect} />
