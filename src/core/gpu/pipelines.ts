import { OPERATIONS, type KernelsConfig, type KernelName, type Variant } from '../config/kernels.ts';
import { FaultlineError } from '../errors.ts';
import { onceFor } from '../once.ts';
import { describeDevice } from './device.ts';
import type { KernelUse } from './engine-types.ts';
import { guarded } from './failures.ts';
import {
  bindingsSource,
  builtInSource,
  exampleSpecialization,
  LINES_BEFORE_KERNEL,
  moduleSource,
  readInterface,
  type KernelInterface,
  type Specialization,
  type WgslFiles,
} from './shader.ts';
import { selectKernel } from './variants.ts';

/** Loaded on first use: the files are imported as text, which takes a bundler or the hook that `openDawn` sets. */
export async function loadWgslFiles(): Promise<WgslFiles> {
  return (await import('./wgsl-files.ts')).WGSL_FILES;
}

export interface Kernel extends KernelInterface {
  variant: Variant;
  layout: GPUBindGroupLayout;
  pipeline: GPUComputePipeline;
  use: KernelUse;
}

/** A compiler's remark on a replacement. Lines and columns count from 1. */
export interface CompilerMessage {
  severity: 'error' | 'warning' | 'info';
  message: string;
  line: number;
  column: number;
  length: number;
}

const COMPUTE_STAGE = 0x4;

/** Compiling is slow on a software adapter, so a device keeps its built-in kernels for every engine. */
const builtInPipelines = new WeakMap<GPUDevice, Map<string, GPUComputePipeline>>();

/** Chooses each operation's kernel by the config and the rule, and compiles it on first use. */
export class Pipelines {
  readonly #device: GPUDevice;
  readonly #files: WgslFiles;
  readonly #config: KernelsConfig;
  readonly #isSoftware: boolean;
  readonly #kernels = new Map<string, Kernel>();

  /** Fails with `kernel-compile` where a replacement does not compile. */
  static async open(device: GPUDevice, config: KernelsConfig): Promise<Pipelines> {
    for (const operation of OPERATIONS) {
      const source = config[operation]?.source;
      if (source === undefined) continue;
      const messages = await compileKernel(device, operation, source);
      const errors = messages.filter(({ severity }) => severity === 'error');
      if (errors.length === 0) continue;
      const where = config[operation]?.file ?? `kernels.${operation}.source`;
      const lines = errors.map(({ line, column, message }) => `${where}:${line}:${column}: ${message}`);
      const message = `The replacement ${operation} kernel does not compile.\n${lines.join('\n')}`;
      throw new FaultlineError('kernel-compile', message, { operation, messages });
    }
    return new Pipelines(device, await loadWgslFiles(), config);
  }

  private constructor(device: GPUDevice, files: WgslFiles, config: KernelsConfig) {
    this.#device = device;
    this.#files = files;
    this.#config = config;
    this.#isSoftware = describeDevice(device).isSoftware;
  }

  kernel(operation: KernelName, layer: number | null, specialization: Specialization): Kernel {
    const { variant, source } = selectKernel(this.#config, operation, layer, this.#isSoftware);
    const { dtype = null, sizes = {}, roundToF16 } = specialization;
    const replaced = source !== null;
    const key = [operation, variant, replaced, dtype, roundToF16, ...Object.values(sizes)].join();
    const known = this.#kernels.get(key);
    if (known) return known;

    const device = this.#device;
    const shared = onceFor(builtInPipelines, device, () => new Map());
    const kernelInterface = readInterface(bindingsSource(this.#files, operation));
    const layout = bindGroupLayout(device, kernelInterface);
    let pipeline = shared.get(key);
    if (!pipeline) {
      const body = source ?? builtInSource(this.#files, operation, variant);
      const code = moduleSource(this.#files, operation, body, specialization);
      const module = device.createShaderModule({ code, label: `${operation}/${variant}` });
      pipeline = device.createComputePipeline(pipelineDescriptor(device, module, layout));
      if (!replaced) shared.set(key, pipeline);
    }
    const use = { operation, variant, dtype, replaced, dispatches: 0 };
    const kernel = { ...kernelInterface, variant, layout, pipeline, use };
    this.#kernels.set(key, kernel);
    return kernel;
  }

  /** The kernels that have run since `resetUses`. */
  uses(): KernelUse[] {
    const uses = new Map<string, KernelUse>();
    for (const { use } of this.#kernels.values()) {
      const key = [use.operation, use.variant, use.replaced, use.dtype].join();
      if (use.dispatches > 0) uses.set(key, { ...use, dispatches: use.dispatches + (uses.get(key)?.dispatches ?? 0) });
    }
    return [...uses.values()];
  }

  /** The operations whose replacement has not run since `resetUses`. */
  idleReplacements(): KernelName[] {
    const ran = this.uses().filter(({ replaced }) => replaced);
    const isIdle = (operation: KernelName): boolean => !ran.some((use) => use.operation === operation);
    return OPERATIONS.filter((operation) => this.#config[operation]?.source !== undefined && isIdle(operation));
  }

  resetUses(): void {
    for (const { use } of this.#kernels.values()) use.dispatches = 0;
  }
}

/** What the device's compiler says of a replacement. It runs nothing. */
export async function compileKernel(
  device: GPUDevice,
  operation: KernelName,
  source: string,
): Promise<CompilerMessage[]> {
  const files = await loadWgslFiles();
  const code = moduleSource(files, operation, source, exampleSpecialization(operation));
  let info: Promise<GPUCompilationInfo> | undefined;
  const refusal = await guarded(device, () => {
    const module = device.createShaderModule({ code, label: operation });
    info = module.getCompilationInfo();
    const layout = bindGroupLayout(device, readInterface(bindingsSource(files, operation)));
    device.createComputePipeline(pipelineDescriptor(device, module, layout));
  }).catch((error: unknown) => {
    if (error instanceof FaultlineError && error.code === 'gpu-validation') return error.message;
    throw error;
  });

  const lineCount = source.split('\n').length;
  const messages = ((await info)?.messages ?? []).map(({ type: severity, message, lineNum, linePos, length }) => {
    const line = lineNum - LINES_BEFORE_KERNEL;
    if (line >= 1 && line <= lineCount) return { severity, message, line, column: linePos, length };
    const note = line < 1 ? message : `In the declarations that follow the kernel: ${message}`;
    return { severity, message: note, line: lineCount, column: 1, length: 0 };
  });
  if (refusal && !messages.some(({ severity }) => severity === 'error')) {
    // The module compiles, but its entry point or bindings do not fit.
    messages.push({ severity: 'error', message: refusal, line: 1, column: 1, length: 0 });
  }
  return messages;
}

function bindGroupLayout(device: GPUDevice, { storage }: KernelInterface): GPUBindGroupLayout {
  const buffers: GPUBufferBindingLayout[] = [
    { type: 'uniform', hasDynamicOffset: true },
    ...storage.map(({ writable }): GPUBufferBindingLayout => ({ type: writable ? 'storage' : 'read-only-storage' })),
  ];
  const entries = buffers.map((buffer, binding) => ({ binding, visibility: COMPUTE_STAGE, buffer }));
  return device.createBindGroupLayout({ entries });
}

function pipelineDescriptor(
  device: GPUDevice,
  module: GPUShaderModule,
  layout: GPUBindGroupLayout,
): GPUComputePipelineDescriptor {
  return {
    label: module.label,
    layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
    compute: { module, entryPoint: 'main' },
  };
}
