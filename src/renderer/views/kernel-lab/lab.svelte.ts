// The lab's state. It lives here, so that drafts and results are still there when the view is opened again.
import {
  KERNEL_VARIANTS,
  LAYERLESS_OPERATIONS,
  type KernelsConfig,
  type KernelName,
  type Variant,
} from '../../../core/config/kernels.ts';
import type { KernelChecks } from '../../../core/gpu/checks/run-checks.ts';
import type { LabResult } from '../../../core/gpu/lab/run-lab.ts';
import type { CompilerMessage } from '../../../core/gpu/pipelines.ts';
import { builtInSource, exampleSpecialization, preludeSource } from '../../../core/gpu/shader.ts';
import { WGSL_FILES } from '../../../core/gpu/wgsl-files.ts';
import { api } from '../../host/api.ts';
import { connectWorker, inOwnWorker } from '../../host/worker.ts';
import { Draft } from '../../shell/draft.svelte.ts';
import { Job } from '../../shell/job.svelte.ts';
import { Remembered } from '../../shell/remembered.svelte.ts';
import { runRequest } from '../diagnosis/session.svelte.ts';
import type { LabFunctions } from './worker.ts';
import LabWorker from './worker.ts?worker';

/** A result, with a digest of what it was run on. */
type Outcome = { operation: KernelName; inputs: string } & (
  { kind: 'test'; result: LabResult } | { kind: 'checks'; result: KernelChecks }
);

class Lab {
  readonly job = new Job();
  readonly inputs = new Draft('lab', {
    model: 'demo',
    layer: 0,
    prompt: 'Ada has a green owl. On day 12 they met Kai at the bridge.',
    onlyThisLayer: false,
  }).value;
  outcome = $state.raw<Outcome | null>(null);
  readonly #chosen = new Remembered<{ operation: KernelName; variant: Variant }>('lab.kernel', {
    operation: 'norm',
    variant: 'thread',
  });
  /** Edited kernels, by `operation/variant`. */
  readonly #drafts = new Remembered<Record<string, string>>('lab.drafts', {});
  #compiler: LabFunctions | undefined;

  get operation(): KernelName {
    return this.#chosen.value.operation;
  }

  set operation(operation: KernelName) {
    this.#chosen.value = { operation, variant: KERNEL_VARIANTS[operation][0] };
  }

  get variant(): Variant {
    return this.#chosen.value.variant;
  }

  set variant(variant: Variant) {
    this.#chosen.value = { operation: this.operation, variant };
  }

  get name(): string {
    return `${this.operation}/${this.variant}`;
  }

  get builtIn(): string {
    return builtInSource(WGSL_FILES, this.operation, this.variant);
  }

  get source(): string {
    return this.#drafts.value[this.name] ?? this.builtIn;
  }

  set source(source: string) {
    const others = Object.entries(this.#drafts.value).filter(([name]) => name !== this.name);
    // An unedited kernel is not kept, so that it follows the built-in one when that changes.
    this.#drafts.value = Object.fromEntries(source === this.builtIn ? others : [...others, [this.name, source]]);
  }

  get declarations(): string {
    return preludeSource(WGSL_FILES, this.operation, exampleSpecialization(this.operation));
  }

  get hasLayers(): boolean {
    return !LAYERLESS_OPERATIONS.includes(this.operation);
  }

  /** The `kernels` of a runtime patch that runs this kernel. */
  get kernels(): KernelsConfig {
    const scope = this.inputs.onlyThisLayer && this.hasLayers ? { layers: [this.inputs.layer] } : {};
    return { [this.operation]: { variant: this.variant, ...scope, source: this.source } };
  }

  /** Whether the kernel, or what it was tested on, has changed since the last result. */
  get isStale(): boolean {
    return this.outcome !== null && this.outcome.inputs !== this.#inputsOf(this.outcome.kind);
  }

  #inputsOf(kind: Outcome['kind']): string {
    const { model, layer, prompt } = this.inputs;
    return JSON.stringify([this.name, this.source, kind === 'test' && [model, layer, prompt]]);
  }

  compile(operation: KernelName, source: string): Promise<CompilerMessage[]> {
    this.#compiler ??= connectWorker<LabFunctions>(new LabWorker()).call;
    return this.#compiler.compile(operation, source);
  }

  async test(): Promise<void> {
    const { operation, variant, source } = this;
    const { layer, prompt, model } = this.inputs;
    const inputs = this.#inputsOf('test');
    this.outcome = null;
    const result = await this.job.run(`Testing ${operation}`, async (task) => {
      const location = await api.files.shareModel(model.trim(), task);
      return inOwnWorker(new LabWorker(), task, (worker: LabFunctions) =>
        worker.test(location, { operation, variant, source, layer, prompt }, task),
      );
    });
    if (result) this.outcome = { kind: 'test', operation, inputs, result };
  }

  /** The model with this kernel against the same model on the CPU, in the diagnosis view. */
  diagnose(): Promise<void> {
    const { kernels } = this;
    const { model, prompt } = this.inputs;
    return runRequest({ candidate: model, reference: model, prompt, engine: 'webgpu', runtimeConfig: { kernels } });
  }

  async check(): Promise<void> {
    const { operation, variant, source } = this;
    const inputs = this.#inputsOf('checks');
    this.outcome = null;
    const result = await this.job.run(`Checking ${operation}`, (task) =>
      inOwnWorker(new LabWorker(), task, (worker: LabFunctions) =>
        worker.check({ [operation]: { variant, source } }, task),
      ),
    );
    if (result) this.outcome = { kind: 'checks', operation, inputs, result };
  }
}

export const lab = new Lab();
