// Compiles the AssemblyScript in simd/ into a module that exports the binary as base64. It does nothing while the
// sources are unchanged. `#simd-binary` in package.json leads bundlers to that module, and Node to simd-on-demand.js.
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync, existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { threadId } from 'node:worker_threads';

const ROOT = join(import.meta.dirname, '..');
const SOURCES = join(ROOT, 'simd');
export const GENERATED = join(ROOT, '.cache', 'simd-binary.js');

const COMPILER_FLAGS = [
  ['-O3', '--noAssert', '--runtime', 'stub', '--memoryBase', '4096'],
  // Keeps the functions' names, for profiles and stack traces.
  ['--debug'],
  ['--enable', 'simd,relaxed-simd,threads'],
  ['--importMemory', '--noExportMemory', '--sharedMemory', '--initialMemory', '1', '--maximumMemory', '32768'],
  // These two are about 64-bit memories and about exporting vectors, and we use neither.
  ['--disableWarning', '112,201'],
].flat();

function fingerprint() {
  const hash = createHash('sha256').update(COMPILER_FLAGS.join(' '));
  for (const name of readdirSync(SOURCES).sort()) {
    if (name.endsWith('.ts')) hash.update(readFileSync(join(SOURCES, name)));
  }
  return hash.digest('hex');
}

async function compile() {
  const { default: asc } = await import('assemblyscript/asc');
  let binary;
  const { error, stderr } = await asc.main(['index.ts', '--baseDir', SOURCES, '-o', 'simd.wasm', ...COMPILER_FLAGS], {
    writeFile: (_name, contents) => void (binary = contents),
  });
  if (error) throw new Error(`simd/ does not compile:\n${stderr}`);
  return Buffer.from(binary);
}

export default async function buildSimd() {
  const header = `// Generated from simd/ (${fingerprint()}).\n`;
  if (existsSync(GENERATED) && readFileSync(GENERATED, 'utf8').startsWith(header)) return;
  const binary = await compile();
  // Several processes may get here at once, and none may see half a file.
  const temporary = `${GENERATED}.${process.pid}-${threadId}`;
  mkdirSync(dirname(GENERATED), { recursive: true });
  writeFileSync(temporary, `${header}export default '${binary.toString('base64')}';\n`);
  renameSync(temporary, GENERATED);
}

if (import.meta.main) await buildSimd();
