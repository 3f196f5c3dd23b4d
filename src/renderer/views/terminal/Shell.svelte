<script lang="ts">
  import type { Terminal } from '@xterm/xterm';
  import type { Api } from '../../../core/api/api.ts';
  import { describeError } from '../../../core/errors.ts';
  import { api, system } from '../../host/api.ts';
  import { kept } from '../../host/kept.ts';
  import { watchCommands } from './last-command.ts';
  import Screen from './Screen.svelte';
  import type { OpenShell } from './shells.svelte.ts';
  import { writeInSlices } from './write-in-slices.ts';

  const { shell, oncommand }: { shell: OpenShell; oncommand: (command: string) => void } = $props();

  function connect(screen: Terminal): () => void {
    const { terminal, place, host } = shell;
    const closed = new AbortController();
    let isRunning = false;
    let awaitsBacklog = host !== undefined;

    async function onOutput(text: string): Promise<void> {
      if (!awaitsBacklog) return writeInSlices(screen, text);
      awaitsBacklog = false;
      // Programs ask the screen things, such as where its cursor is. A second answer would be typed into the shell.
      screen.options.disableStdin = true;
      await writeInSlices(screen, text);
      screen.options.disableStdin = false;
    }

    async function start(on: Api = kept('terminal', { terminal, place })): Promise<void> {
      isRunning = true;
      const request = { terminal, investigation: place.investigation, columns: screen.cols, rows: screen.rows };
      const ending = await on.terminal.run(request, { signal: closed.signal, onOutput }).then(
        (code) => `The shell exited with code ${code}.`,
        (error) => describeError(error).message.replace(/\p{Cc}/gu, ' '),
      );
      isRunning = false;
      if (!closed.signal.aborted) screen.write(`\r\n${ending} Press Enter for a new one.\r\n`);
    }

    // A lost connection is reported by the window itself.
    const ignore = (): void => {};
    const resize = (): void => void api.terminal.resize(terminal, screen.cols, screen.rows).catch(ignore);
    watchCommands(screen, system.platform === 'win32' ? '^' : '\\', (command) => isRunning && oncommand(command));
    screen.onData(
      (input) => void (isRunning ? api.terminal.write(terminal, input).catch(ignore) : input === '\r' && start()),
    );
    screen.onResize(resize);
    screen.focus();
    void start(host);
    if (host) resize();
    return () => closed.abort();
  }
</script>

<Screen {connect} />
