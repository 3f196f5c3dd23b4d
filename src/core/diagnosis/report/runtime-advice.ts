// A next probe in the words of the runtime that we recorded: what it calls a tensor, and which of its flags to change.
import type { TraceMetadata } from '../../trace/trace.ts';

type Adviser = (metadata: TraceMetadata, name: string, origin: string) => string;

/** How to try another kernel for the step `name`. Empty for a runtime that we know no such way for. */
export function kernelAdvice(metadata: TraceMetadata, name: string): string {
  const { runtime = '', origins = {} } = metadata;
  const origin = Object.hasOwn(origins, name) ? origins[name] : undefined;
  const [, title, advise] = ADVICE.find(([pattern]) => pattern.test(runtime)) ?? [];
  return origin && advise ? `In ${title}, that is ${origin}. ${advise(metadata, name, origin)}` : '';
}

const ADVICE: [runtime: RegExp, title: string, advise: Adviser][] = [
  [/^llama\.cpp/, 'llama.cpp', forLlamaCpp],
  [/^onnxruntime/, 'the ONNX graph', forOnnx],
  [/^mlx/, 'MLX', forMlx],
];

function forLlamaCpp({ backend = 'CPU', kvStorage }: TraceMetadata, name: string, origin: string): string {
  const op = /the (\w+) node/.exec(origin)?.[1];
  if (name.endsWith('.attention_core')) {
    return `Run it with "-- -fa off"${kvStorage ? ' and no -ctk or -ctv' : ''}, and with "-- -fa on", to compare its two kinds of attention.`;
  }
  if (/^(CPU|Arm)$/.test(backend)) return 'Run it with "-- --no-repack -t 1 -ub 1", which takes its plainest kernels.';
  return `Run it with "-- -dev none" to see whether the CPU is right, and check the kernel with "test-backend-ops -o ${op}".`;
}

function forOnnx({ backend = 'CPU' }: TraceMetadata): string {
  return backend === 'CPU'
    ? 'Open the file in Netron, and hold the nodes that lead to it against the source.'
    : 'Run it with --provider CPU: if that matches, the provider is at fault, and if not, the export.';
}

function forMlx({ backend = 'CPU', precision }: TraceMetadata): string {
  const wider = precision === 'f32' ? '' : ' Run it with --precision f32 to rule out rounding.';
  const device = backend === 'CPU' ? '' : ' Call that module under mx.stream(mx.cpu) to rule out its GPU kernel.';
  return `Hold that module's code in mlx_lm/models against the source.${wider}${device}`;
}
