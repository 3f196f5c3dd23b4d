<script lang="ts">
  const { size = 14 }: { size?: number } = $props();
</script>

<span style:width="{size}px" style:height="{size}px"></span>

<style>
  span {
    display: inline-block;
    flex: none;
    border: 2px solid var(--border-strong);
    border-top-color: var(--accent);
    border-radius: 50%;
    /* Few steps: without a GPU, each frame is drawn by the cores that do the work. */
    animation: turn 1s steps(8) infinite;
  }

  @keyframes turn {
    to {
      rotate: 1turn;
    }
  }
</style>
