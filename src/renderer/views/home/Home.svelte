<script lang="ts">
  import ArrowRight from '@lucide/svelte/icons/arrow-right';
  import Play from '@lucide/svelte/icons/play';
  import { DEMOS } from '../../../core/diagnosis/demos.ts';
  import Button from '../../components/Button.svelte';
  import ScrollArea from '../../components/ScrollArea.svelte';
  import { runCommand } from '../../shell/commands.ts';
  import StartForm from './StartForm.svelte';

  const [firstDemo] = DEMOS;
</script>

<ScrollArea label="Home">
  <div class="home">
    <header>
      <h1>Find where your model first goes wrong.</h1>
      <p class="muted">
        It loads, but answers wrongly after a conversion, a quantization or a port. Faultline finds where it first
        diverges from a reference that you trust, names the cause, and proves it.
      </p>
      <div class="row">
        <Button icon={Play} onclick={() => runCommand(`demo.${firstDemo.id}`)}>Try the demo</Button>
        <Button variant="quiet" onclick={() => runCommand('investigation.new')}>
          Track down a failing or flaky test
        </Button>
      </div>
    </header>

    <StartForm />

    <section class="stack" aria-labelledby="gallery">
      <h2 id="gallery">
        Demo gallery <span class="muted">Each plants a fault in a tiny Llama, and is computed live.</span>
      </h2>
      <div class="columns">
        {#each DEMOS as demo (demo.id)}
          <button onclick={() => runCommand(`demo.${demo.id}`)}>
            <strong>{demo.title}<ArrowRight size={14} /></strong>
            <span class="muted small">{demo.description}</span>
          </button>
        {/each}
      </div>
    </section>
  </div>
</ScrollArea>

<style>
  .home {
    display: grid;
    gap: var(--space-5);
    width: 100%;
    max-width: 860px;
    margin: 0 auto;
    padding-top: clamp(0px, 20vh - 144px, 120px);
  }

  h1 {
    font-size: clamp(22px, 2.4vw, 30px);
    letter-spacing: -0.025em;
  }

  header p {
    max-width: 700px;
    margin: var(--space-1) 0 var(--space-3);
    font-size: 14px;
  }

  h2 span {
    margin-left: var(--space-2);
    font-weight: 400;
  }

  .columns {
    --column: 230px;
    gap: var(--space-3);
  }

  .columns button {
    display: flex;
    flex-direction: column;
    gap: 2px;
    padding: var(--space-3) var(--space-4);
    border: 1px solid var(--border);
    border-radius: var(--radius-large);
    background: var(--surface-raised);
  }

  .columns button:hover {
    border-color: var(--accent);
  }

  strong {
    display: flex;
    align-items: center;
    justify-content: space-between;
    width: 100%;
  }

  strong :global(svg) {
    color: var(--text-muted);
  }
</style>
