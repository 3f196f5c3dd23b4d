import { on } from 'svelte/events';
import { createSubscriber } from 'svelte/reactivity';

const LOOK_EVERY_MS = 5000;

/**
 * Makes the calling effect run again whenever files may have changed. They are moved and deleted with no word to the
 * page, also from its own terminal, and a verdict on them must not stay green.
 */
export const watchFiles = createSubscriber((update) => {
  const timer = setInterval(() => document.hidden || update(), LOOK_EVERY_MS);
  const stopListening = on(window, 'focus', update);
  return () => {
    clearInterval(timer);
    stopListening();
  };
});
