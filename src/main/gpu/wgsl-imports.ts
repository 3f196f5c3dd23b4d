import { readFileSync } from 'node:fs';
import { registerHooks } from 'node:module';

let isRegistered = false;

/** Lets Node import a kernel as text when it runs the TypeScript source. A build has the kernels inside it. */
export function allowWgslImports(): void {
  if (isRegistered || !import.meta.url.endsWith('.ts')) return;
  isRegistered = true;
  registerHooks({
    load(url, context, nextLoad) {
      if (!url.endsWith('.wgsl?raw')) return nextLoad(url, context);
      const source = `export default ${JSON.stringify(readFileSync(new URL(url), 'utf8'))};`;
      return { format: 'module', source, shortCircuit: true };
    },
  });
}
