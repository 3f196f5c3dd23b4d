<!-- @component What `faultline doctor` says, with this window's own adapter. -->
<script lang="ts">
  import { adapterDependency } from '../../core/runtime/dependencies.ts';
  import Badge from '../components/Badge.svelte';
  import Button from '../components/Button.svelte';
  import CopyButton from '../components/CopyButton.svelte';
  import Dialog from '../components/Dialog.svelte';
  import { system } from '../host/api.ts';
  import { machine } from './machine.svelte.ts';
  import { windowAdapter } from './window-adapter.ts';

  const TONES = { found: 'good', limited: 'warn', missing: 'neutral' } as const;
  const GPU_REMEDY =
    system.host === 'electron'
      ? "To run on a GPU, install its maker's driver. On Wayland, start Faultline with XDG_SESSION_TYPE=x11."
      : 'To run on a GPU, use Chrome or Edge. On Linux, turn on "Unsafe WebGPU Support" and "Vulkan" in chrome://flags.';

  machine.look();
</script>

<Dialog title="What is installed" width={760} onclose={() => (machine.isShown = false)}>
  <p class="muted">
    Checking files, and diagnosing a model, a server or dumps of a known architecture, need none of these.
  </p>
  {#await windowAdapter then adapter}
    <table>
      <tbody>
        {#each [...(machine.dependencies ?? []), adapterDependency(adapter, GPU_REMEDY)] as dependency (dependency.id)}
          {const { title, status, detail, remedy, command } = $derived(dependency)}
          <tr>
            <th scope="row">{title}</th>
            <td><Badge tone={TONES[status]}>{status}</Badge></td>
            <td>
              <p>{detail}</p>
              {#if remedy}<p class="muted">{remedy}</p>{/if}
              {#if command}
                <div class="row"><code>{command}</code><CopyButton text={command} label="Copy: {command}" /></div>
              {/if}
            </td>
          </tr>
        {/each}
      </tbody>
    </table>
  {/await}
  {#snippet actions()}<Button onclick={() => machine.look()}>Look again</Button>{/snippet}
</Dialog>

<style>
  th,
  td {
    vertical-align: baseline;
  }

  th {
    color: inherit;
    font-size: inherit;
    white-space: nowrap;
  }
</style>
