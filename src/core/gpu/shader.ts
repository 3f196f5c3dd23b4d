// Puts a kernel's WGSL together, and reads from its bindings file what the host has to supply.
import type { KernelName, Variant } from '../config/kernels.ts';

export type WgslFiles = Record<string, string>;

/** What is fixed when a kernel is compiled. */
export interface Specialization {
  /** The storage type of the packed weights, for operations that read some. */
  dtype?: string;
  /** Constants by name, which size a kernel's arrays. */
  sizes?: Record<string, number>;
  roundToF16: boolean;
}

export interface KernelInterface {
  /** The fields of `Params`, in order. Each takes four bytes. */
  params: { name: string; type: string }[];
  /** Bindings 1 and up. Binding 0 is `params`. */
  storage: { name: string; writable: boolean }[];
}

export function builtInSource(files: WgslFiles, operation: KernelName, variant: Variant): string {
  return files[`${operation}/${variant}`];
}

export function bindingsSource(files: WgslFiles, operation: KernelName): string {
  return files[`${operation === 'matvec' ? 'matmul' : operation}/bindings`];
}

/** Dawn prints a shader's warnings on stdout, where they would break JSON output. This is the one that kernels get. */
const DIRECTIVES = 'diagnostic(off, chromium.unreachable_code);\n';
export const LINES_BEFORE_KERNEL = 1;

export function moduleSource(
  files: WgslFiles,
  operation: KernelName,
  kernel: string,
  specialization: Specialization,
): string {
  return `${DIRECTIVES}${kernel}\n${preludeSource(files, operation, specialization)}`;
}

const EXAMPLE_SIZES: Partial<Record<KernelName, Specialization['sizes']>> = {
  attention: { HEAD_DIM: 64, VALUE_DIM: 64 },
  router: { EXPERTS: 64 },
};

/** Stands in where no model is at hand: for compiling a replacement early, and for showing what it may use. */
export function exampleSpecialization(operation: KernelName): Specialization {
  const dtype = ['embed', 'matmul', 'matvec'].includes(operation) ? 'F32' : undefined;
  return { dtype, sizes: EXAMPLE_SIZES[operation], roundToF16: false };
}

/** All that a kernel may use. It goes after the kernel, whose own directives must come first. */
export function preludeSource(files: WgslFiles, operation: KernelName, specialization: Specialization): string {
  const { dtype, sizes = {}, roundToF16 } = specialization;
  const constants = [`const ROUND_TO_F16 = ${roundToF16};\n`];
  for (const [name, size] of Object.entries(sizes)) constants.push(`const ${name} = ${size}u;\n`);
  const weights = dtype ? [files['weights/access'], files[`weights/${dtype.toLowerCase()}`]] : [];
  return [bindingsSource(files, operation), constants.join(''), files.common, files.reduce, ...weights].join('\n');
}

export function readInterface(bindings: string): KernelInterface {
  const fields = /struct Params \{([^}]*)\}/.exec(bindings)?.[1] ?? '';
  const params = [...fields.matchAll(/^\s*(\w+): (\w+),/gm)].map(([, name, type]) => ({ name, type }));
  const storage = [...bindings.matchAll(/var<storage, (\w+)> (\w+)/g)].map(([, access, name]) => ({
    name,
    writable: access === 'read_write',
  }));
  return { params, storage };
}
